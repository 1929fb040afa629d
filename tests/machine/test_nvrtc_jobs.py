import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tvm_ffi_kernels._machine import nvrtc_jobs
from tvm_ffi_kernels._machine.nvrtc import find_nvrtc

FILL = b"template <class T> __global__ void fill(T* x) { *x = 1; }"
ENDLESS = b"""
template <int N, long M> constexpr int v = v<N - 1, 2 * M> | v<N - 1, 2 * M + 1>;
template <long M> constexpr int v<0, M> = 1;
__global__ void k(int* x) { *x = v<22, 1>; }
"""


def start(text, *options, names=()):
    return nvrtc_jobs.start(find_nvrtc(), text, "k.cu", options, names)


def test_jobs_side_by_side_give_code_names_and_ptxas_report():
    archs = ("sm_80", "compute_90")
    jobs = [start(FILL, f"-arch={a}", "-Xptxas=-v", names=["fill<long>"]) for a in archs]
    real, virtual = (job.wait() for job in jobs)
    assert real.lowered_names == virtual.lowered_names == ("_Z4fillIlEvPT_",)
    assert (real.cubin[:4], virtual.cubin) == (b"\x7fELF", b"")
    assert b".target sm_90\n" in virtual.ptx and b"\0" not in virtual.ptx
    assert "\n    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n" in real.log
    assert {"8.0", "9.0"} <= set(nvrtc_jobs.known_archs(find_nvrtc()))


def test_a_mistake_is_in_the_log_even_after_a_nul_or_in_the_current_folder(tmp_path, monkeypatch):
    assert "unrecognized option --wrong" in start(FILL, "--wrong").wait().log
    write(tmp_path / "h.h", "typo x;")
    monkeypatch.chdir(tmp_path)
    result = start(b'\0\n#include "h.h"', "-I.").wait()
    assert not result.succeeded and 'h.h(1): error: identifier "typo" is undefined' in result.log


def test_a_broken_or_killed_nvrtc_is_a_toolchain_error(tmp_path):
    broken = find_nvrtc()._replace(library=str(write(tmp_path / "libnvrtc.so.13", "")))
    with pytest.raises(tfk.ToolchainError, match=r"does not work: .*file too short; reinstall"):
        nvrtc_jobs.start(broken, FILL * 10_000, "k.cu", []).wait()
    job = start(ENDLESS)
    with pytest.raises(tfk.ToolchainError, match="stopped: Killed"):
        job.wait(job._worker.process.kill)


def test_the_process_compiles_again_after_ctrl_c_and_fork_and_leaves_no_worker(run_python):
    script = f"""
        import atexit, os, signal, warnings
        warnings.simplefilter("error")
        atexit.register(lambda: print([os.path.exists(f"/proc/{{pid}}") for pid in pids]))
        from tvm_ffi_kernels._machine import nvrtc, nvrtc_jobs

        def start(text):
            job = nvrtc_jobs.start(nvrtc.find_nvrtc(), text, "k.cu", [])
            pids.append(job._worker.process.pid)
            return job

        pids = []
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            start({ENDLESS}).wait(lambda: os.kill(os.getpid(), signal.SIGINT))
        except KeyboardInterrupt:
            assert start({FILL}).wait().succeeded
        if os.fork() == 0:
            os._exit(0 if start({FILL}).wait().succeeded and pids[2] != pids[1] else 1)
        assert os.wait()[1] == 0
        start({ENDLESS})
        assert pids[2] == pids[1]
    """
    assert run_python(script).strip() == "[False, False, False]"
