"""Runs examples/clusters on the real engines, over loopback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples" / "clusters"

# Each worker imports this script again, so the hook holds for all of them.
WITH_BARE_WORKERS = """
    import importlib, os, socket, sys

    def keep_to_loopback(event, args):
        if event in ("socket.bind", "socket.connect") and args[0].family != socket.AF_UNIX:
            assert args[1][0] in ("127.0.0.1", "::1"), args[1]

    sys.addaudithook(keep_to_loopback)

    if __name__ == "__main__":
        import tvm_ffi_kernels as tfk

        def load_and_then_lose_the_tools(*args, load=tfk.load):
            module = load(*args)
            os.environ.update(PATH="", CXX="", TFK_CACHE_DIR=os.path.abspath("empty"))
            return module

        tfk.load = load_and_then_lose_the_tools
        sys.path.insert(0, sys.argv.pop(1))
        importlib.import_module(sys.argv.pop(1)).main()
"""


def test_a_spawned_pool_runs_the_kernel_with_no_compiler(run_python, tmp_path):
    output = run_python(WITH_BARE_WORKERS, EXAMPLES, "process_pool")
    assert output == "[1. 1. 1.]\n[2. 2. 2.]\n[3. 3. 3.]\n[4. 4. 4.]\n"
    assert not (tmp_path / "empty").exists()


def test_dask_maps_the_kernel_over_blocks_with_no_compiler(run_python, tmp_path):
    env = {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
    output = run_python(WITH_BARE_WORKERS, EXAMPLES, "dask_blocks", env=env)
    assert float(output) == sum(range(1, 1001))
    assert not (tmp_path / "empty").exists()


def test_two_torchrun_ranks_compile_each_module_once(tmp_path):
    compiler = tmp_path / "counting"
    compiler.write_text(
        f'#!/bin/sh\n"{shutil.which("c++")}" "$@" || exit\n'
        f'case " $* " in *" -shared "*) echo "$RANK" >> "{tmp_path}/links";; esac\n'
    )
    compiler.chmod(0o755)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    done = subprocess.run(
        [*launcher, "--local-addr=127.0.0.1", "--nproc-per-node=2", EXAMPLES / "torchrun_ranks.py"],
        env={
            **os.environ,
            "CXX": str(compiler),
            "TFK_CACHE_DIR": str(tmp_path / "cache"),
            "GLOO_SOCKET_IFNAME": "lo",
            "TMPDIR": str(tmp_path),
        },
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert "[12.0, 12.0, 12.0]" in done.stdout
    assert (tmp_path / "links").read_text().split() in (["0", "0"], ["1", "0"])
