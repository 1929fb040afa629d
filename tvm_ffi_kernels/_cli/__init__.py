"""The `tfk` command.

Each subcommand is a module: its docstring is its help, `configure` adds its arguments, and `run`
does the work. It fails by raising an exception whose first line is the cause.
"""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from .._errors import BuildError, ToolchainError
from .._package import __version__
from .._ui.option_flags import respelled
from . import build, cache, doctor, flags, inspect, new

_COMMANDS = (doctor, new, build, inspect, flags, cache)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(**settings, allow_abbrev=False, formatter_class=formatter)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    parsed = parser.parse_args(respelled(sys.argv[1:] if arguments is None else arguments))
    if parsed.command is None:
        parser.print_help()
        return 0
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
            parsed.run(parsed)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `tfk cache list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (BuildError, ToolchainError, OSError, ValueError) as error:
        print(f"tfk {parsed.command}: {_cause(error)}", file=sys.stderr)
        return 1
    return 0


def _parser() -> _Parser:
    parser = _Parser(
        prog="tfk",
        description="Build, inspect and ship C++ and CUDA kernels for Python.",
        epilog="`tfk COMMAND --help` describes a command.",
    )
    parser.add_argument("--version", action="version", version=f"tvm-ffi-kernels {__version__}")
    commands = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")
    for module in _COMMANDS:
        description = module.__doc__ or ""
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=description.partition("\n")[0],
            description=description,
        )
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
