"""Build source files into a library, and print its path.

Without --output the library stays in the cache, where `tfk.load` finds it if given the same name,
files, functions and options. That is how to warm the cache of an image.

examples:
  tfk build ops.cc ops.cu -f rms_norm -o ops.so
  tfk build ops.cc -f 'scale<float>' -f 'scale<double>' --extra-cflags '-march=x86-64-v3'
  tfk build ops.cc -f rms_norm --compile-commands
"""

import argparse
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from .. import _loader
from .._errors import BuildError
from .._runtime.library_file import Elf
from .._ui.option_flags import add_options, options_of


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="+", metavar="FILE", help="a .c, .cc, .cpp, .cu, .o or .a file")
    add(
        "-f",
        "--functions",
        action="append",
        metavar="FUNCTION",
        help="export this function; repeat for more (default: what export macros declare)",
    )
    add("-n", "--name", help="the module's name (default: the first file's)")
    add(
        "-o",
        "--output",
        metavar="FILE.so",
        help="put a copy of the library here; FILE.o is an object file",
    )
    add(
        "--compile-commands",
        action="store_true",
        help="write compile_commands.json in this folder, for clangd, even if the build fails",
    )
    add("--json", action="store_true", help="print JSON")
    add_options(parser)


def run(arguments: argparse.Namespace) -> None:
    name = arguments.name or re.sub(r"\W|^(?=\d)", "_", Path(arguments.sources[0]).stem)
    options: Any = options_of(arguments)
    spec = _loader.spec_for(name, arguments.sources, arguments.functions, **options)
    if arguments.compile_commands:
        from .compile_commands import update

        update(Path("compile_commands.json"), spec)
    try:
        output = arguments.output and os.path.abspath(arguments.output)
        path = _loader.build_spec(spec, options, output)
    except BuildError as error:
        if not arguments.functions and "tfk" in error.diagnostic:
            raise BuildError(
                f"{error}\nhint: -f names a function, and brings in our headers"
            ) from None
        raise
    if not arguments.functions and not Elf.open(path).exports_a_function():
        print(f"warning: {name} exports nothing; name its functions with -f", file=sys.stderr)
    print(json.dumps({"name": name, "path": path}, indent=2) if arguments.json else path)
