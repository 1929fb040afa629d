"""How many compilers to run at once."""

import os
from collections.abc import Iterator


def job_limit(bytes_per_job: int, system_root: str = "") -> int:
    """The least of what MAX_JOBS, the usable CPUs and the free memory allow."""
    limits = [len(os.sched_getaffinity(0)), *_cpu_quotas(system_root)]
    limits += [free // bytes_per_job for free in _free_memory(system_root)]
    if setting := os.environ.get("MAX_JOBS", "").strip():
        if not setting.isdecimal() or int(setting) == 0:
            raise ValueError(f"MAX_JOBS is {setting!r}, but it must be a positive integer")
        limits.append(int(setting))
    return max(1, min(limits))


def _cpu_quotas(system_root: str) -> Iterator[int]:
    for group in _control_groups(system_root, "cpu"):
        quota = _words(f"{group}/cpu.max")
        quota = quota or _words(f"{group}/cpu.cfs_quota_us") + _words(f"{group}/cpu.cfs_period_us")
        if len(quota) == 2 and quota[0].isdecimal():
            yield -(-int(quota[0]) // int(quota[1]))


def _free_memory(system_root: str) -> Iterator[int]:
    if available := _field(f"{system_root}/proc/meminfo", "MemAvailable:"):
        yield available * 1024
    for group in _control_groups(system_root, "memory"):
        limit = _words(f"{group}/memory.max") or _words(f"{group}/memory.limit_in_bytes")
        if limit and limit[0].isdecimal():
            # The page cache counts as used too, but is freed when a compiler needs it.
            statistics = f"{group}/memory.stat"
            yield int(limit[0]) - (_field(statistics, "anon") or _field(statistics, "total_rss"))


def _control_groups(system_root: str, controller: str) -> Iterator[str]:
    """This process's group and those above it, in cgroup versions 1 and 2."""
    for line in _words(f"{system_root}/proc/self/cgroup"):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            parts = path.rstrip("/").split("/")
            for depth in range(len(parts)):
                yield f"{system_root}/sys/fs/cgroup/{controllers}" + "/".join(parts[: depth + 1])


def _field(path: str, name: str) -> int:
    words = _words(path)
    return int(words[words.index(name) + 1]) if name in words else 0


def _words(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).split()
    except OSError:
        return []
