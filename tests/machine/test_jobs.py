import os

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.helpers.projects import returning
from tvm_ffi_kernels._machine.jobs import job_limit

pytestmark = pytest.mark.usefixtures("cache")

GIB = 1 << 30


@pytest.mark.parametrize(
    ("files", "with_nvcc", "jobs"),
    [
        ({}, False, 64),
        ({"proc/meminfo": "MemTotal: 99999999 kB\nMemAvailable: 8388608 kB"}, False, 8),
        ({"proc/meminfo": "MemAvailable: 8388608 kB"}, True, 4),
        ({"proc/meminfo": "MemAvailable: 1024 kB"}, True, 1),
        ({"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000"}, False, 3),
        ({"cpu.max": "200000 100000"}, False, 2),
        ({"job/memory.max": f"{8 * GIB}", "job/memory.stat": f"anon {3 * GIB}\nfile 9"}, False, 5),
        (
            {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            False,
            4,
        ),
        (
            {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            False,
            64,
        ),
        ({"memory/old/memory.limit_in_bytes": f"{6 * GIB}"}, False, 6),
    ],
)
def test_jobs_fit_the_cpus_and_memory_of_a_container(tmp_path, monkeypatch, files, with_nvcc, jobs):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    write(tmp_path / "proc/self/cgroup", "4:memory:/old\n2:cpu,cpuacct:/old\n0::/job/step\n")
    for name, text in files.items():
        write(tmp_path / (name if name.startswith("proc") else f"sys/fs/cgroup/{name}"), text)
    assert job_limit((1 + with_nvcc) * GIB, str(tmp_path)) == jobs


def test_max_jobs_limits_the_compilers_that_run_at_once(tmp_path, spy, monkeypatch):
    monkeypatch.setenv("MAX_JOBS", "1")
    spy.hook("before_compile", 'mkdir "$cd_/busy" || exit; sleep 0.1', once=False)
    spy.hook("after_compile", 'rmdir "$cd_/busy"', once=False)
    tfk.build("m", [write(tmp_path / f"{n}.c", returning(1, n)) for n in "abc"])
    assert spy.take().count("compile") == 3


@pytest.mark.parametrize("setting", ["0", "-2", "many"])
def test_bad_max_jobs_is_refused(monkeypatch, setting):
    monkeypatch.setenv("MAX_JOBS", setting)
    with pytest.raises(ValueError, match=f"MAX_JOBS is '{setting}'"):
        job_limit(GIB)
