"""Runs the benchmarks and prints a table for each. `make bench` calls this."""

from __future__ import annotations

import argparse
import compileall
import os
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from report import draw_chart, table
from timing import Row

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels._machine.toolkit import probe

SECTIONS = (
    "calls",
    "builds",
    "templates",
    "bare",
    "simulator",
    "kernels",
    "tuning",
    "operators",
    "from_torch",
    "gpu",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: all")
    parser.add_argument(
        "--torch-extension", action="store_true", help="also build with torch's slow load_inline"
    )
    parser.add_argument("--chart", type=Path, help="draw the headline figures to this file")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(unknown)}")

    # An installed package has its bytecode, as the peers do; a checkout may not.
    compileall.compile_dir(Path(tfk.__file__).parent, quiet=1)
    # The peers look for ninja on PATH.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])

    # apache-tvm-ffi cannot see the toolkit behind a wrapper script.
    if nvcc := shutil.which("nvcc"):
        ptxas = next(p for p in probe(nvcc, "c++").programs if p.endswith("ptxas"))
        os.environ.setdefault("CUDA_HOME", str(Path(ptxas).parents[1]))

    everything: list[Row] = []
    with tempfile.TemporaryDirectory() as cache:
        for variable in ("TFK_CACHE_DIR", "TVM_FFI_CACHE_DIR", "TORCH_EXTENSIONS_DIR"):
            os.environ[variable] = os.path.join(cache, variable)
        for name in options.sections or [each for each in SECTIONS if each != "gpu" or _has_gpu()]:
            section = import_module(name)
            arguments = [options.torch_extension] if name in ("calls", "from_torch") else []
            rows = section.rows(*arguments)
            if rows:
                print(f"## {name}\n\n{table(rows, getattr(section, 'BYTES', {}))}\n", flush=True)
            everything += rows
    if options.chart:
        draw_chart(everything, options.chart)


def _has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


if __name__ == "__main__":
    main()
