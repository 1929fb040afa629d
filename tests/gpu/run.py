"""The whole check on a GPU machine: the tests, the benchmark, and compute-sanitizer.

    python tests/gpu/run.py [tests] [benchmark] [sanitizer] [--report FILE] [--minutes N]

It uses this interpreter's torch, cupy and jax, downloads nothing, and leaves one report.
"""

from __future__ import annotations

import argparse
import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".gpu-deps"
PYTHON = sys.executable
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck", "initcheck")
PACKAGES = ("torch", "triton", "cupy", "jax", "numpy", "apache-tvm-ffi", "nvidia-cuda-")
MOST_LINES = 600  # Of one step's output in the report.


class Step(NamedTuple):
    name: str
    command: list[str]
    share: float  # Of the time. What an earlier step leaves goes to the later ones.
    settings: tuple[tuple[str, str], ...] = ()


class Outcome(NamedTuple):
    step: Step
    verdict: str
    seconds: float
    output: str


def main() -> int:
    known = ["tests", "benchmark", "sanitizer"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(known)}; default: all")
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--minutes", type=float, default=9.5, help="the limit for the whole run")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(known):
        parser.error(f"there is no part {', '.join(unknown)}")

    deadline = time.monotonic() + 60 * options.minutes
    paths = [ROOT, *([DEPS] if DEPS.exists() else [])]
    paths += filter(None, [os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, paths))
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TFK_CACHE_DIR"] = cache
        steps = steps_for(options.parts or known)
        outcomes = run_steps(steps, deadline, options.report, describe_machine())
    print(f"\n{summary(outcomes)}\n\nThe report is {options.report.resolve()}")
    return int(any(each.verdict != "passed" for each in outcomes))


def steps_for(parts: list[str]) -> list[Step]:
    steps = [Step("build", [PYTHON, "setup.py", "--quiet", "build_ext", "--inplace"], 12)]
    if "tests" in parts:
        # One line for each test, so that a run that is cut short still says how far it got.
        pytest = ["-m", "gpu", "-v", "--tb=short", "--show-capture=no", "-p", "no:cacheprovider"]
        steps.append(Step("tests", [PYTHON, "-m", "pytest", *pytest, "tests/gpu"], 13))
    if "benchmark" in parts:
        steps.append(Step("benchmark", [PYTHON, "benchmarks/run.py", "gpu"], 3))
    if "sanitizer" in parts:
        examples = [PYTHON, "tests/gpu/examples_once.py"]
        # Inside torch's large blocks, an access outside a tensor would not show.
        uncached = (("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),)
        steps.append(Step("examples", examples, 1))  # So that no compiler runs under the sanitizer.
        for tool in SANITIZER_TOOLS:
            command = [
                find_program("compute-sanitizer"),
                "--tool",
                tool,
                "--error-exitcode",
                "1",
                *examples,
            ]
            steps.append(Step(tool, command, 1, uncached))
    return steps


def find_program(name: str) -> str:
    folders = [*os.get_exec_path(), os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"]
    return shutil.which(name, path=os.pathsep.join(folders)) or name


def run_steps(steps: list[Step], deadline: float, report: Path, header: str) -> list[Outcome]:
    """Writes the report again after each step, in case the run is killed."""
    outcomes = []
    for index, step in enumerate(steps):
        print(f"{step.name}: {shlex.join(step.command)}", flush=True)
        share = step.share / sum(each.share for each in steps[index:])
        outcomes.append(outcome := run(step, share * (deadline - time.monotonic())))
        print(outcome.output, flush=True)
        sections = [header, summary(outcomes), *map(section, outcomes)]
        report.write_text("\n\n".join(sections) + "\n", encoding="utf-8")
        if step.name == "build" and outcome.verdict != "passed":
            break
    return outcomes


def run(step: Step, limit: float) -> Outcome:
    if not shutil.which(step.command[0]):
        return Outcome(step, "not run", 0, f"{step.command[0]} was not found")
    start = time.monotonic()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        environment = {**os.environ, "PYTHONUNBUFFERED": "1", **dict(step.settings)}
        process = subprocess.Popen(
            step.command, cwd=ROOT, env=environment, stdout=log, stderr=log, process_group=0
        )
        try:
            verdict = f"failed ({status})" if (status := process.wait(limit)) else "passed"
        except subprocess.TimeoutExpired:
            verdict = "out of time"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        log.seek(0)
        return Outcome(step, verdict, time.monotonic() - start, log.read())


def describe_machine() -> str:
    def ask(*command: str) -> str:
        return run(Step("", list(command), 0), 10).output.strip().replace("\n", "; ")

    versions = {f"{each.name} {each.version}" for each in metadata.distributions()}
    query = "--query-gpu=name,compute_cap,memory.total,driver_version,compute_mode"
    is_stand_in = "TFK_TEST_STAND_INS" in os.environ
    facts = {
        "GPUs": "none: this ran over the stand-in, and is no GPU result"
        if is_stand_in
        else ask("nvidia-smi", query, "--format=csv,noheader"),
        "Commit": ask("git", "describe", "--always", "--dirty"),
        "System": f"{platform.platform()}, Python {platform.python_version()}",
        "Packages": ", ".join(sorted(each for each in versions if each.startswith(PACKAGES))),
        "nvcc": ask(find_program("nvcc"), "--version").rpartition("; ")[2],
        "C++": ask("c++", "--version").partition("; ")[0],
    }
    lines = (f"- {name}: {value}" for name, value in facts.items())
    return f"# tvm_ffi_kernels on a GPU, {time.strftime('%Y-%m-%d')}\n\n" + "\n".join(lines)


def summary(outcomes: list[Outcome]) -> str:
    rows = (f"| {each.step.name} | {each.verdict} | {each.seconds:.0f} |" for each in outcomes)
    return "\n".join(["| Step | Result | Seconds |", "|---|---|---|", *rows])


def section(outcome: Outcome) -> str:
    lines = outcome.output.splitlines()
    if (extra := len(lines) - MOST_LINES) > 0:
        lines[MOST_LINES // 2 : -MOST_LINES // 2] = [f"[{extra} lines are left out]"]
    command = f"$ {shlex.join(outcome.step.command)}"
    return f"## {outcome.step.name}\n\n" + "\n".join(f"    {line}" for line in [command, *lines])


if __name__ == "__main__":
    sys.exit(main())
