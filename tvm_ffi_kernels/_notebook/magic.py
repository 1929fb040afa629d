"""The `%%kernel` cell magic."""

import argparse
import shlex
import sys
import warnings
from typing import Any, NoReturn

from IPython.core.error import UsageError

from .. import _core
from .._codegen import EVERY_FUNCTION
from .._errors import BuildError, ToolchainError
from .._loader import load_inline
from .._runtime.module import Module
from .._ui.option_flags import add_options, options_of, respelled
from . import native_output


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"%%kernel: {message}; %%kernel? lists the flags")


def _parser() -> _Parser:
    parser = _Parser(
        prog="%%kernel",
        description="Builds the cell, and defines in Python its non-static host functions and its "
        "kernels that have [[tfk::launch(...)]].",
        add_help=False,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("language", nargs="?", choices=("cpp", "c++", "cuda"), help="the default is C++")
    add("-n", "--name", help="also define the module, under this name")
    add(
        "-f",
        "--functions",
        action="append",
        default=[],
        metavar="FUNCTION",
        help="also export this, such as the instance 'scale<float>'",
    )
    add_options(parser)
    return parser


def install(shell: Any) -> None:
    if hasattr(shell, "_tfk_magic"):  # %reload_ext
        return
    shell._tfk_magic = magic = _Magic(shell)

    def kernel(line: str, cell: str) -> Module | None:
        if line.strip() in ("-h", "--help"):
            print(kernel.__doc__, end="")
            return None
        return magic.run(line, cell)

    kernel.__doc__ = _parser().format_help()
    shell.register_magic_function(kernel, "cell")
    shell.events.register("pre_run_cell", magic.before_cell)
    shell.events.register("post_run_cell", magic.after_cell)


class _Magic:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._lines_above = 1
        self._relay: native_output.Relay | None = None
        self._depth = 0  # a magic such as %%capture runs a cell within a cell
        self._prints_on_gpu = False

    def before_cell(self, info: Any) -> None:
        above = info.raw_cell.partition("%%kernel")[0] if "%%kernel" in info.raw_cell else ""
        self._lines_above = above.count("\n") + 1
        self._depth += 1
        if self._depth == 1 and hasattr(self._shell, "kernel"):
            self._relay = native_output.Relay()

    def after_cell(self, result: object) -> None:
        self._depth = max(self._depth - 1, 0)
        try:
            if self._prints_on_gpu:
                native_output.wait_for_gpu()
        finally:
            native_output.flush()
            if self._relay and not self._depth:
                relay, self._relay = self._relay, None
                relay.stop()

    def run(self, line: str, cell: str) -> Module:
        try:
            arguments = _parser().parse_args(respelled(shlex.split(line)))
            module = self._build(arguments, cell)
        except (ValueError, TypeError) as error:
            raise UsageError(f"%%kernel: {error}") from None
        except (BuildError, ToolchainError, OSError) as error:
            # IPython shows this in place of a traceback.
            lines = f"{type(error).__name__}: {error}".split("\n")
            vars(error)["_render_traceback_"] = lambda: lines
            raise
        self._prints_on_gpu |= arguments.language == "cuda" and "printf" in cell
        self._define(module, arguments.name)
        return module

    def _build(self, arguments: argparse.Namespace, cell: str) -> Module:
        text = "\n" * self._lines_above + cell  # so that line numbers are those in the editor
        cpp, cuda = (None, text) if arguments.language == "cuda" else (text, None)
        options = options_of(arguments)
        name = arguments.name or "cell"
        functions = [*arguments.functions, EVERY_FUNCTION]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            module = load_inline(name, cpp, cuda, functions, **options)
        for warning in caught:  # each names its own line, and Python would add one of ours
            print(warning.message, file=sys.stderr)
        return module

    def _define(self, module: Module, name: str | None) -> None:
        namespace = self._shell.user_ns
        for function, (reason, remedy) in module.__tfk__.library.omissions.items():
            if function not in module.__all__:
                way_out = f"; export {remedy}, with -f" if remedy else ""
                print(f"note: {function} is skipped: it {reason}{way_out}")
                # Otherwise an earlier version would seem to be the one in this cell.
                if isinstance(namespace.get(function), _core.Function):
                    del namespace[function]
        if name in module.__all__:
            print(f"note: {name} is the function; give the module another --name to define it too")
        elif name:
            self._shell.push({name: module})
        self._shell.push({function: module[function] for function in module.__all__})
