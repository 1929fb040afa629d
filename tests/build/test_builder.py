"""Survives: crowds, kills, a full disk, threads and forks."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.helpers.processes import finish, is_running, python, start, wait_until, with_mounts
from tvm_ffi_kernels._build.cache import turns

STAGES = ["before_read", "before_compile", "after_compile", "after_link"]
NO_LOCKS = "import fcntl\nfcntl.lockf = lambda *arguments: None\n"
# A background job inherits an ignored SIGINT.
INTERRUPTIBLE = "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"


def test_eight_ranks_compile_once(project, spy):
    spy.hook("before_compile", "sleep 1")
    ranks = [start(*python(project.script)) for _ in range(8)]
    assert [finish(rank) for rank in ranks] == ["1\n"] * 8
    assert spy.take().count("compile") == 1


def test_eight_ranks_all_get_the_compilers_error(project):
    write(project.header, "#define VALUE oops\n")
    for rank in [start(*python(project.script)) for _ in range(8)]:
        assert "BuildError" in (errors := rank.communicate()[1])
        assert "'oops' undeclared" in errors or "undeclared identifier 'oops'" in errors


def test_ranks_are_right_where_locks_do_not_hold(project, spy):
    spy.hook("before_compile", spy.WAIT, once=False)
    ranks = [start(*python(NO_LOCKS + project.script)) for _ in range(3)]
    log = spy.folder / "stages"
    wait_until(lambda: log.exists() and log.read_text().count("compile") == 3)
    spy.release()
    assert [finish(rank) for rank in ranks] == ["1\n"] * 3


def test_eight_threads_compile_once(project, spy):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: project.value(), range(8))) == [1] * 8
    assert spy.take().count("compile") == 1


@pytest.mark.parametrize("stage", STAGES)
def test_load_after_a_sigkill_is_right_and_does_not_wait(project, spy, stage, caplog):
    spy.hold(stage)
    victim = start(*python(project.script))
    spy.held()
    victim.kill()
    victim.communicate()
    assert project.value() == 1  # while the orphaned compiler is still there
    assert caplog.messages == []


@pytest.mark.parametrize("stage", STAGES)
def test_ctrl_c_leaves_no_compiler_and_no_files(project, spy, cache, stage):
    spy.hold(stage)
    victim = start(*python(INTERRUPTIBLE + project.script))
    compiler = spy.held()
    victim.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in victim.communicate()[1]
    wait_until(lambda: not is_running(compiler), seconds=10)
    assert list((cache / "tfk-v1" / "work").iterdir()) == []
    assert project.value() == 1


def test_ctrl_c_ends_a_compiler_that_ignores_signals(project, spy):
    spy.hook(
        "before_compile",
        f'trap "" INT TERM; echo $$ > "$cd_/p"; mv "$cd_/p" "$cd_/pid"; {spy.WAIT}',
    )
    victim = start(*python(INTERRUPTIBLE + project.script))
    compiler = spy.held()
    victim.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in victim.communicate()[1]
    wait_until(lambda: not is_running(compiler), seconds=10)


def test_failure_is_not_remembered(project, spy):
    spy.hook("before_compile", "echo 'cc1: error: a passing fault'; exit 1")
    with pytest.raises(tfk.BuildError, match="a passing fault"):
        project.value()
    assert project.value() == 1


def test_units_that_compiled_are_kept_when_another_fails(project, spy, monkeypatch):
    monkeypatch.setenv("MAX_JOBS", "1")
    other = write(project.folder / "other.c", "int other = ;")
    with pytest.raises(tfk.BuildError):
        tfk.build("m", [project.source, other])
    compiled = spy.take().count("compile")
    write(other, "int other = 1;")
    tfk.build("m", [project.source, other])
    assert compiled + spy.take().count("compile") == 3


@pytest.mark.needs("unshare")
def test_full_disk_gives_a_clear_error_and_the_next_load_is_right(project, cache, run_python):
    cache.mkdir()
    script = f"""
import ctypes, os, shutil, tvm_ffi_kernels as tfk
failures = 0
for room in range(0, 1 << 20, 12288):
    shutil.rmtree({str(cache)!r} + "/tfk-v1", ignore_errors=True)
    with open({str(cache / "filler")!r}, "wb") as filler:
        filler.write(bytes((1 << 20) - room))
    try:
        assert ctypes.CDLL(tfk.build("m", {str(project.source)!r})).value() == 1
        break
    except (tfk.BuildError, tfk.ToolchainError) as error:
        assert "No space left" in str(error) and "TFK_CACHE_DIR" in str(error), error
        failures += 1
    os.unlink(filler.name)
    library = tfk.build("m", {str(project.source)!r})
    assert os.system(f"cp {{library}} {project.folder}/{{room}}.so") == 0
    assert ctypes.CDLL(f"{project.folder}/{{room}}.so").value() == 1
print(failures)
"""
    small_disk = with_mounts(f"mount -t tmpfs -o size=1m tmpfs {cache}")
    assert int(run_python(script, prefix=small_disk)) >= 2


def test_long_wait_says_what_it_waits_for(project, spy, monkeypatch, caplog):
    monkeypatch.setattr(turns, "_LONG_WAIT_S", 0.1)
    spy.hold("before_compile")
    first = start(*python(project.script))
    spy.held()
    with ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(project.value)
        wait_until(lambda: caplog.messages)
        spy.release()
    assert (waiter.result(), finish(first)) == (1, "1\n")
    host = os.uname().nodename
    assert caplog.messages == [f"waiting for process {first.pid} on {host}, which is building m"]


def test_suspended_builder_does_not_block_others(project, spy, monkeypatch, caplog):
    monkeypatch.setattr(turns, "_STALLED_S", 0.5)
    spy.hold("before_compile")
    first = start(*python(project.script))
    spy.held()
    first.send_signal(signal.SIGSTOP)
    try:
        assert project.value() == 1
    finally:
        first.send_signal(signal.SIGCONT)
    spy.release()
    assert finish(first) == "1\n"
    assert "has stalled" in caplog.text


def test_child_forked_during_a_build_can_load_the_same_module(project, spy, run_python):
    spy.hold("before_compile")
    script = f"""
import ctypes, os, threading, time, tvm_ffi_kernels as tfk
value = lambda: ctypes.CDLL(tfk.build("m", {str(project.source)!r})).value()
thread = threading.Thread(target=value)
thread.start()
while not os.path.exists({str(spy.folder / "pid")!r}):
    time.sleep(0.01)
if (child := os.fork()) == 0:
    os._exit(value())
open({str(spy.folder / "go")!r}, "w").close()
thread.join()
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert run_python(script) == "1\n"
    assert spy.take().count("compile") == 1


def test_build_works_where_sigchld_is_ignored(project, run_python):
    ignore = "import signal\nsignal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
    assert run_python(ignore + project.script) == "1\n"
