"""compile_commands.json, by which clangd reads a source as the build does."""

from __future__ import annotations

import json
import os
from pathlib import Path

from .._build.cache.inputs import Snapshot
from .._build.compilers.commands import Commands
from .._build.flags import values_of
from .._build.request import Request
from .._build.spec import BuildSpec
from .._build.unit_text import has_prelude
from .._errors import ToolchainError
from .._package import INCLUDE_FOLDER, STANDARD


def update(path: Path, spec: BuildSpec) -> None:
    """Replaces the entries of the spec's files, and keeps the others."""
    request = Request(spec, Snapshot())
    if isinstance(request.toolchain, ToolchainError):
        raise request.toolchain
    request.fit_to_nvcc()
    commands = Commands(request, request.toolchain, os.getcwd())
    files = {os.path.realpath(source.path) for source in spec.sources}
    try:
        entries = [
            entry
            for entry in (json.loads(path.read_bytes()) if path.exists() else [])
            if os.path.realpath(os.path.join(entry["directory"], entry["file"])) not in files
        ]
    except (ValueError, TypeError, KeyError):
        raise ValueError(f"{path} is not a list of compile commands; mend or remove it") from None
    for source in spec.sources:
        if source.language == "cuda":
            arguments = _for_clang(request, commands)
        else:
            arguments = commands.compiler(source.language)
        arguments += ["-include", "tfk/tfk.h"] if has_prelude(request, source) else []
        arguments += ["-c", source.path]
        entries.append({"directory": os.getcwd(), "file": source.path, "arguments": arguments})
    path.write_text(json.dumps(entries, indent=2) + "\n")


def _for_clang(request: Request, commands: Commands) -> list[str]:
    """clangd does not know nvcc's flags, so it gets clang's for those that change the meaning."""
    spec, toolkit = request.spec, commands.toolkit
    assert toolkit
    root = next(Path(each).parents[1] for each in toolkit.programs if each.endswith("/ptxas"))
    arch = request.cuda_archs[0].removesuffix("+PTX").replace(".", "")
    defines = ("TFK_DEBUG", *spec.defines) if spec.debug else spec.defines
    return [
        *("clang++", "-x", "cuda", "--cuda-host-only", f"--cuda-gpu-arch=sm_{arch}"),
        *(f"--cuda-path={root}", "--no-cuda-version-check", "-Wno-unknown-cuda-version", STANDARD),
        *(f"-D{define}" for define in defines),
        *(f"-I{folder}" for folder in (INCLUDE_FOLDER, *spec.include_paths)),
        *(flag for flag in spec.cuda_cflags if flag.startswith("-std=")),
        *(
            word
            for option in ("-D", "-U", "-I", "-isystem", "-include")
            for value in values_of(spec.cuda_cflags, option)
            for word in (option, value)
        ),
        *(f"-isystem{folder}" for folder in toolkit.include_folders),
    ]
