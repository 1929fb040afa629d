"""Gets an argument through nvcc unchanged.

nvcc splits values at commas, strips one level of backslashes, and then hands them to a shell.
"""

import shlex
from collections.abc import Sequence

from ..._errors import BuildError
from ..flags import INCLUDE_OPTIONS

# nvcc writes these into a shell's double quotes as they are.
SHELL_CHARACTERS = '"$`\\'


def for_host(flags: Sequence[str]) -> list[str]:
    """nvcc arguments that give each flag to the host compiler as one argument."""
    return [word for flag in flags for word in ("-Xcompiler", _escape(shlex.quote(flag)))]


def quote_flags(flags: Sequence[str]) -> list[str]:
    """Macros and include folders arrive as given. Other flags are nvcc's own to read."""
    quoted = []
    for previous, flag in zip(("", *flags), flags, strict=False):
        if previous.startswith("-X"):
            quoted.append(flag)
        elif previous in INCLUDE_OPTIONS or flag.startswith(INCLUDE_OPTIONS):
            # nvcc's own -I garbles an apostrophe, and cannot take a comma.
            quoted += for_host([flag.replace("-isystem=", "-isystem", 1)])
        elif previous == "-D" or flag.startswith("-D"):
            text = flag.replace("\\,", ",")  # from a user who knows nvcc's ways
            for character in "\\$`":
                text = text.replace(character, "\\" + character)
            quoted.append(_escape(text))
        else:
            quoted.append(flag)
    return quoted


def check_path(path: str, forbidden: str, what: str) -> None:
    for character in forbidden:
        if character in path:
            raise BuildError(
                f"nvcc cannot take the character {character} in {what}: {path}; "
                "rename it, or move it elsewhere"
            )


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace(",", "\\,").replace('"', '\\"')
