"""Runs examples/clusters on the real engines, over loopback."""

import sys

from tests.helpers import EXAMPLES
from tests.helpers.processes import run

CLUSTERS = EXAMPLES / "clusters"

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
    output = run_python(WITH_BARE_WORKERS, CLUSTERS, "process_pool")
    assert output == "[1. 1. 1.]\n[2. 2. 2.]\n[3. 3. 3.]\n[4. 4. 4.]\n"
    assert not (tmp_path / "empty").exists()


def test_dask_maps_the_kernel_over_blocks_with_no_compiler(run_python, tmp_path):
    env = {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
    output = run_python(WITH_BARE_WORKERS, CLUSTERS, "dask_blocks", env=env)
    assert float(output) == sum(range(1, 1001))
    assert not (tmp_path / "empty").exists()


def test_two_torchrun_ranks_compile_each_module_once(spy, tmp_path):
    spy.hook("after_link", 'case " $* " in *" -shared "*) echo $RANK >> "$cd_/ranks";; esac', False)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    options = ["--local-addr=127.0.0.1", "--nproc-per-node=2"]
    env = {"GLOO_SOCKET_IFNAME": "lo", "TMPDIR": tmp_path}
    assert "[12.0, 12.0, 12.0]" in run(*launcher, *options, CLUSTERS / "torchrun_ranks.py", env=env)
    assert spy.take("ranks") in (["0", "0"], ["1", "0"])
