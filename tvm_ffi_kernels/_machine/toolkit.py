"""The layout of the CUDA toolkit behind an nvcc, as nvcc itself reports it."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from typing import NamedTuple

from .._errors import ToolchainError, with_remedy
from . import arch
from .programs import INSTALL_CUDA


class Toolkit(NamedTuple):
    major: int
    programs: tuple[str, ...]  # what does the work
    include_folders: tuple[str, ...]
    library_folders: tuple[str, ...]
    cudart: str


def probe(nvcc: str, host_compiler: str) -> Toolkit:
    command = [nvcc, "-ccbin", host_compiler, "--dryrun", "-E", "-x", "cu", os.devnull]
    status, output = _ask(command, dict.fromkeys(arch.nvcc_settings(), ""))
    settings = dict(re.findall(r"^#\$ (\w+)=(.*)$", output, re.MULTILINE))
    version = re.search(r"-D__CUDACC_VER_MAJOR__=(\d+)", output)
    if status != 0 or version is None or "_HERE_" not in settings:
        said = "\n".join(line for line in output.splitlines() if not line.startswith("#$"))
        raise ToolchainError(f"{nvcc} does not work with {host_compiler}:\n{said}".rstrip())
    major = int(version[1])
    if major < 12:
        problem = f"{nvcc} is CUDA {major}, and 12 or later is needed"
        remedy = f"run {INSTALL_CUDA}, or set CUDA_HOME to a newer toolkit"
        raise with_remedy(ToolchainError, problem, remedy)

    def folders(*names: str) -> list[str]:
        words = shlex.split(" ".join(settings.get(name, "") for name in names))
        return [re.sub("^-[IL]", "", word) for word in words if word != "-isystem"]

    here = os.path.realpath(settings["_HERE_"])
    cicc = settings.get("CICC_PATH", f"{here}/../nvvm/bin") + "/cicc"
    tools = [f"{here}/{name}" for name in ("nvcc", "cudafe++", "ptxas", "nvlink")]
    programs = [os.path.normpath(path) for path in (*tools, cicc) if os.path.exists(path)]
    # pip's toolkit has lib where nvcc expects lib64, and Debian's uses the system's folder.
    guesses = [f"{here}/../lib64", f"{here}/../lib", f"/usr/lib/{os.uname().machine}-linux-gnu"]
    libraries = _existing(folders("LIBRARIES") + guesses)
    includes = _existing(folders("INCLUDES", "SYSTEM_INCLUDES"))
    runtime = f"libcudart.so.{major}"
    home = next((f for f in libraries if os.path.exists(f"{f}/{runtime}")), None)
    if home is None:
        problem = f"the toolkit of {nvcc} has no {runtime} in {', '.join(libraries)}"
        remedy = f"install its runtime: {INSTALL_CUDA}, or conda's cuda-cudart-dev"
        raise with_remedy(ToolchainError, problem, remedy)
    return Toolkit(
        major=major,
        programs=tuple(dict.fromkeys([nvcc, *programs])),
        include_folders=tuple(folder for folder in includes if folder != "/usr/include"),
        library_folders=(home, *_existing([f"{home}/stubs"])),
        cudart=f"{home}/{runtime}",
    )


def known_archs(nvcc: str) -> tuple[str, ...]:
    """The architectures that it can build for, oldest first."""
    output = _ask([nvcc, "--list-gpu-code"])[1]
    if known := arch.parse(re.findall(r"^sm_\d+$", output, re.MULTILINE)):
        return known
    problem = f"{nvcc} lists no architecture that it can build for"
    raise with_remedy(ToolchainError, problem, "set CUDA_HOME to a toolkit that works")


def images_of(command: list[str]) -> list[tuple[str, str]]:
    """What an nvcc command would embed: "sm", "compute" or "lto", and a number like "90a"."""
    output = _ask([*command, "--dryrun", "-c", "-x", "cu", os.devnull])[1]
    kinds = {"elf": "sm", "ptx": "compute", "nvvm": "lto"}
    images = re.findall(r"kind=(elf|ptx|nvvm),sm=(\w+)|profile=(sm|compute|lto)_(\w+)", output)
    return [(kinds.get(new, old), number or old_number) for new, number, old, old_number in images]


def _ask(command: list[str], settings: Mapping[str, str] = {}) -> tuple[int, str]:
    environment = {**os.environ, **settings, "LC_ALL": "C", "TMPDIR": "."}
    try:
        run = subprocess.run(command, capture_output=True, env=environment, check=False)
    except OSError as error:
        raise ToolchainError(f"{command[0]} cannot be run: {error.strerror}") from None
    return run.returncode, os.fsdecode(run.stderr + run.stdout)


def _existing(paths: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.path.realpath(path) for path in paths if os.path.exists(path)))
