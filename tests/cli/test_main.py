import os
import subprocess
import sys

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.processes import attempt, run

COMMANDS = ["doctor", "new", "build", "inspect", "flags", "cache"]
MODULE = [sys.executable, "-m", "tvm_ffi_kernels"]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_listed_and_has_help(cli, command):
    assert f"\n    {command} " in cli().out
    status, out, _ = cli(command, "--help")
    assert status == 0 and out.startswith(f"usage: tfk {command} ")


@pytest.mark.parametrize("arguments", [["biuld"], ["build"], ["cache", "x"], ["flags", "--cf"]])
def test_a_usage_error_is_one_line(cli, arguments):
    result = cli(*arguments)
    assert result.status == 2 and result.cause.endswith("--help)")


def test_the_package_runs_as_a_module_and_passes_on_the_status():
    assert run(*MODULE, "--version") == f"tvm-ffi-kernels {tfk.__version__}\n"
    assert attempt(*MODULE, "inspect", "missing.so").returncode == 1


def test_a_closed_pipe_is_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*MODULE, "flags"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
