"""Start a project that builds into a wheel, with a kernel, a test and a README.

examples:
  tfk new my-kernels
  tfk new my-kernels --cuda
"""

import argparse
import re
import shlex
import sys
from keyword import iskeyword
from pathlib import Path

from . import project_files


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="a new or empty folder")
    parser.add_argument("-n", "--name", help="the project's name (default: the folder's)")
    parser.add_argument("--cuda", action="store_true", help="add a CUDA kernel; it needs nvcc")


def run(arguments: argparse.Namespace) -> None:
    folder = Path(arguments.folder)
    name = arguments.name or folder.resolve().name
    package = re.sub(r"[-_.]+", "_", name).lower()
    if not re.fullmatch(r"[A-Za-z]([\w.-]*[A-Za-z0-9])?", name, re.ASCII) or iskeyword(package):
        raise ValueError(
            f"{name!r} cannot name a project; give --name a name such as my-kernels, of ASCII "
            "letters, digits and hyphens, that starts with a letter and is no Python keyword"
        )
    if package in sys.stdlib_module_names or package in ("tests", "tvm_ffi_kernels"):
        raise ValueError(f"the package {package} would clash with another; choose one with --name")
    if folder.exists() and any(entry.name != ".git" for entry in folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty; choose a new folder")
    for relative, text in project_files.files(name, package, arguments.cuda).items():
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        (folder / relative).write_text(text)
    print(f"Made {name} in {folder}. Next:\n\n  cd {shlex.quote(str(folder))}")
    print("".join(f"  {command}\n" for command in project_files.FIRST_STEPS), end="")
