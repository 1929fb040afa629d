"""compile_commands.json, by which clangd reads a source as the build does."""

import json
import os
from pathlib import Path

from .._build import BuildSpec, editor_commands


def update(path: Path, spec: BuildSpec) -> None:
    """Replaces the entries of the spec's files, and keeps the others."""
    commands = editor_commands(spec)
    files = {os.path.realpath(source.path) for source in spec.sources}
    try:
        entries = [
            entry
            for entry in (json.loads(path.read_bytes()) if path.exists() else [])
            if os.path.realpath(os.path.join(entry["directory"], entry["file"])) not in files
        ]
    except (ValueError, TypeError, KeyError):
        raise ValueError(f"{path} is not a list of compile commands; fix or remove it") from None
    for file, arguments in commands.items():
        entries.append({"directory": os.getcwd(), "file": file, "arguments": arguments})
    path.write_text(json.dumps(entries, indent=2) + "\n")
