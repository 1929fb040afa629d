"""Finds and runs the two disassemblers."""

import glob
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from tempfile import NamedTemporaryFile

from .._errors import ToolchainError, with_remedy
from .._machine.programs import which

OBJDUMP, NVDISASM = "objdump", "nvdisasm"
_REMEDIES = {
    OBJDUMP: "install binutils",
    NVDISASM: "run pip install nvidia-cuda-nvdisasm, or set CUDA_HOME to a toolkit that has it",
}


def output_of(tool: str, arguments: Sequence[str], content: bytes) -> str:
    """What it prints of a file with that content."""
    program = next(filter(None, map(which, _candidates(tool))), None)
    if program is None:
        raise with_remedy(ToolchainError, f"the disassembler {tool} was not found", _REMEDIES[tool])
    with NamedTemporaryFile(prefix="tfk-code-") as file:
        file.write(content)
        file.flush()
        command, environment = [program, *arguments, file.name], {**os.environ, "LC_ALL": "C"}
        done = subprocess.run(command, capture_output=True, env=environment, check=False)
    if done.returncode:
        raise ToolchainError(f"{program} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def _candidates(tool: str) -> Iterator[str]:
    if tool == NVDISASM:  # pip's first, as it may be newer than the toolkit, like pip's NVRTC
        for folder in sys.path:
            yield from sorted(glob.glob(f"{glob.escape(folder or '.')}/nvidia/*/bin/{tool}"))[::-1]
        homes = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"))
        yield from (f"{home}/bin/{tool}" for home in homes if home)
    yield tool
    yield f"/usr/local/cuda/bin/{tool}"
