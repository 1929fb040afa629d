"""Processes load, edit, get killed and prune at random over one cache.

Every result must match the source that its process asked for, or for the project of edits.py, what
an empty cache gives. Exits with 1 if one does not, or if a load fails or a process dies by itself.

    python -m tests.build.stress --seconds 120 --seed 1
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from tests.build.edits import EditedProject

ENTRY = """
#include <tvm/ffi/c_api.h>
#include "header.h"
int other(void);
int __tvm_ffi_value(void* self, const TVMFFIAny* arguments, int32_t count, TVMFFIAny* result) {
  result->type_index = kTVMFFIInt;
  result->v_int64 = %d * 1000 + HEADER * 100 + other() * 10 + DEFINED;
  return 0;
}
"""
# Few values, so that processes often want the same entries.
VALUES = range(1, 4)


def edit(path, text):
    """Keeps the mtime, and the texts of one file all have one size."""
    path.write_text(text)
    os.utime(path, (1e9, 1e9))


def work(folder, seed):
    import tvm_ffi_kernels as tfk
    from tvm_ffi_kernels._build.cache.entries import Cache
    from tvm_ffi_kernels._build.cache.prune import list_items, prune

    signal.signal(signal.SIGINT, signal.default_int_handler)
    chance = random.Random(seed)
    project = folder / f"project{seed}"
    (project / "include").mkdir(parents=True)
    log = os.open(folder / "log", os.O_WRONLY | os.O_APPEND)
    state = {"entry": 1, "header": 1, "other": 1, "shadow": None}

    def save():
        edit(project / "entry.c", ENTRY % state["entry"])
        edit(project / "other.c", f"int other(void) {{ return {state['other']}; }}")
        edit(project / "include/header.h", f"#define HEADER {state['header']}")
        (project / "header.h").unlink(missing_ok=True)
        if state["shadow"]:
            edit(project / "header.h", f"#define HEADER {state['shadow']}")

    def load():
        defined = chance.choice(VALUES[:2])
        sources = [project / "entry.c", project / "other.c"]
        options = {"extra_include_paths": project / "include", "defines": {"DEFINED": defined}}
        got = tfk.load("stress", sources, **options).value()
        header = state["shadow"] or state["header"]
        wanted = int(f"{state['entry']}{header}{state['other']}{defined}")
        return "load" if got == wanted else f"WRONG RESULT: {got}, not {wanted} (worker {seed})"

    def change():
        part = chance.choice(list(state))
        state[part] = chance.choice([None, 4] if part == "shadow" else VALUES)
        save()
        return "edit"

    def edit_and_compare():
        kind = tangled.edit()
        got, wanted = tangled.value(), tangled.fresh_value()
        wrong = f"WRONG RESULT after a {kind}: {got}, not {wanted} (worker {seed})"
        return "compare" if got == wanted else wrong

    def shrink():
        prune(Cache(), chance.choice([0, 200_000, 1_000_000]))
        return "prune"

    def damage():
        # Not a library: cutting one short would crash whoever has it mapped, whatever we did.
        files = [f for item in list_items(Cache()) for f in item.files if not f.endswith(".so")]
        with suppress(OSError, IndexError):
            os.truncate(chance.choice(files), chance.randrange(200))
        return "damage"

    save()
    tangled = EditedProject(folder / f"edited{seed}", chance)
    operations = [load, change, edit_and_compare, shrink, damage]
    while True:
        (operation,) = chance.choices(operations, [12, 6, 6, 1, 1])
        try:
            outcome = operation()
        except Exception as error:
            outcome = f"FAILED: {error!r} (worker {seed})"
        os.write(log, f"{outcome}\n".encode())


def supervise(folder, seconds, seed, workers):
    chance = random.Random(seed)
    (folder / "log").touch()
    environment = {**os.environ, "TFK_CACHE_DIR": str(folder / "cache")}
    counts = Counter()

    def start():
        command = [sys.executable, "-m", __spec__.name, "--worker", folder]
        command += ["--seed", str(chance.getrandbits(48))]
        return subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)

    def stop(process, how):
        if process.poll() is not None:
            counts[f"DIED with status {process.returncode}"] += 1
        process.send_signal(how)
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=5)
        process.kill()  # Python drops a KeyboardInterrupt that lands in a finalizer
        process.wait()

    running = [start() for _ in range(workers)]
    end = time.monotonic() + seconds
    try:
        # However slow the machine, the run is not over until some loads have been checked.
        while time.monotonic() < end or (folder / "log").read_text().count("\n") < 40:
            time.sleep(chance.uniform(0.2, 1.5))
            index, how = chance.randrange(workers), chance.choice([signal.SIGKILL, signal.SIGINT])
            stop(running[index], how)
            counts[how.name] += 1
            running[index] = start()
            if any(name.startswith("DIED") for name in counts):
                break
    finally:
        for process in running:
            stop(process, signal.SIGINT)
    return counts + Counter((folder / "log").read_text().splitlines())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        work(arguments.worker, arguments.seed)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        counts = supervise(Path(folder), arguments.seconds, arguments.seed, arguments.workers)
    for name, count in sorted(counts.items()):
        print(f"{count:6}  {name}")
    wrong = sum(count for name, count in counts.items() if name.startswith("WRONG"))
    failed = sum(count for name, count in counts.items() if name.startswith(("FAILED", "DIED")))
    print(f"seed {arguments.seed}: {counts.total()} operations, {wrong} wrong, {failed} failed")
    return 1 if wrong or failed else 0


if __name__ == "__main__":
    sys.exit(main())
