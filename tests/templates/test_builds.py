"""Where a late instance comes from, and where it goes: sources, the cache, pickles and wheels."""

import pickle
import shutil
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import unpack, write, write_all
from tests.helpers.processes import finish, python, start
from tests.helpers.wheels import run_outside, run_with
from tvm_ffi_kernels._runtime.templates import family

SOURCE = """
template <int D, int PLUS = 0>
int size(tfk::cpu::In<float, "D"> x) { return D * STEP + PLUS; }
"""


def ones(size):
    return np.ones(size, np.float32)


def load_inline(step=1):
    return tfk.load_inline("late", SOURCE, functions="size", defines={"STEP": step})


@pytest.fixture
def folder(tmp_path):
    files = {"step.h": "#define STEP 10\n", "size.cc": '#include "step.h"\n' + SOURCE}
    return write_all(tmp_path / "my project é", files)


def test_instance_comes_from_the_sources_as_they_were_at_load(folder):
    module = tfk.load("late", folder / "size.cc", "size")
    write(folder / "step.h", "#define STEP 1000\n")
    assert module.size(ones(2)) == 20
    assert tfk.load("late", folder / "size.cc", "size").size(ones(2)) == 2000
    shutil.rmtree(folder)
    assert module.size(ones(3)) == 30


def test_edit_during_the_build_does_not_reach_the_instance(folder, spy):
    module = tfk.load("late", folder / "size.cc", "size")
    spy.hook("before_compile", f"echo '#define STEP 1000' > '{folder}/step.h'")
    assert module.size(ones(2)) == 20


def test_changed_header_with_an_absolute_path_is_refused(folder):
    source = f'#include "{folder}/step.h"\n{SOURCE}'
    module = tfk.load_inline("late", source, functions="size")
    write(folder / "step.h", "#define STEP 1000\n")
    with pytest.raises(tfk.BuildError, match=r"step\.h has changed since late was loaded"):
        module.size(ones(2))


def test_instance_links_the_other_sources_only_if_it_needs_them(tmp_path):
    files = {"step.c": "int step(void) { return 7; }", "size.cc": 'extern "C" int step();' + SOURCE}
    sources = [write_all(tmp_path, files) / name for name in files]
    for step, expected, count in (("step()", 14, 2), ("3", 6, 1)):
        module = tfk.load("late", sources, "size", defines={"STEP": step})
        assert module.size(ones(2)) == expected
        (late,) = module.__tfk__.instances.loaded.values()
        assert len(late.__tfk__.library.spec.sources) == count


def test_instance_calls_the_definition_that_overrides_a_weak_one(tmp_path):
    weak = "__attribute__((weak)) int step() { return 1; }"
    files = {"size.cc": weak + SOURCE, "step.cc": "int step() { return 7; }"}
    sources = [write_all(tmp_path, files) / name for name in files]
    assert tfk.load("late", sources, "size", defines={"STEP": "step()"}).size(ones(2)) == 14


def test_exports_that_an_instance_leaves_out_are_not_called_unused():
    source = "static int one() { return 1; }" + SOURCE.replace("> x", ">")
    options = {"defines": {"STEP": 1}, "extra_cflags": ["-Wall", "-Wextra", "-Werror"]}
    assert tfk.load_inline("late", source, functions=["size", "one"], **options).size(ones(2)) == 2


def test_precompiled_headers_serve_other_sources_but_never_outlive_an_edit(cache, tmp_path):
    # Our headers include <stdio.h>, so this one is among those that are precompiled.
    def size(step, source):
        write(tmp_path / "first" / "stdio.h", f"#include_next <stdio.h>\n#define STEP {step}\n")
        options = {"extra_include_paths": [tmp_path / "first"]}
        return tfk.load_inline("late", source, functions="size", **options).size

    def precompiled():
        return list(cache.glob("*/objects/prelude-*/*.o"))

    assert size(10, SOURCE)(ones(1)) == 10
    assert [size(10, SOURCE + "\n")(ones(each)) for each in (2, 3)] == [20, 30]
    assert len(precompiled()) == 1
    assert [size(100, SOURCE)(ones(each)) for each in (2, 3)] == [200, 300]
    assert len(precompiled()) == 2


CALL = f"""
import numpy as np, tvm_ffi_kernels as tfk
module = tfk.load_inline("late", {SOURCE!r}, functions="size", defines={{"STEP": 1}})
print(module.size(np.ones(4, np.float32)))
"""


def test_threads_and_processes_build_an_instance_once(spy):
    module = load_inline()
    spy.take()
    processes = [start(*python(CALL)) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(module.size, [ones(4)] * 4)) == [4] * 4
    assert list(map(finish, processes)) == ["4\n"] * 2
    assert spy.take() == ["compile", "link"]


def test_miss_under_no_jit_gives_the_specialize_call(cache, monkeypatch):
    load_inline().size.specialize(D=2)
    monkeypatch.setenv("TFK_NO_JIT", "1")
    module = load_inline()
    assert module.size(ones(2)) == 2
    with pytest.raises(tfk.BuildError, match=r"TFK_NO_JIT.*call size.specialize\(D=3, PLUS=1\) "):
        module.size(ones(3), PLUS=1)


def test_many_instances_warn_once_and_name_the_argument_that_varies(monkeypatch):
    monkeypatch.setattr(family, "_MANY_INSTANCES", 2)
    module = load_inline()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [module.size(ones(1), PLUS=each) for each in range(4)] == [1, 2, 3, 4]
    (warning,) = caught
    assert str(warning.message).startswith("size has built 3 instances, with 3 values of PLUS;")
    assert warning.filename == __file__


def test_library_from_load_module_says_what_it_has():
    path = tfk.build_inline("late", SOURCE, functions=["size<2>", "size"], defines={"STEP": 1})
    module = tfk.load_module(path)
    assert module.size(ones(2)) == 2
    with pytest.raises(tfk.BuildError, match=r"size<D=3> is not in .* It has <D=2, PLUS=0>;"):
        module.size(ones(3))


WORKER = """
import os, pickle, sys, numpy as np, tvm_ffi_kernels as tfk
with open(sys.argv[1], "rb") as file:
    size, plus_one = pickle.loads(pickle.dumps(pickle.load(file)))
os.environ["TFK_NO_JIT"] = "1"
print(size(np.ones(2, np.float32)), plus_one(np.ones(2, np.float32)))
del os.environ["TFK_NO_JIT"]
print(plus_one(np.ones(3, np.float32)))
"""


def test_pickle_carries_the_built_instances_and_can_build_others(folder, tmp_path, run_python):
    size = tfk.load("late", folder / "size.cc", "size").size
    functions = size, size.specialize(PLUS=1)
    assert [each(ones(2)) for each in functions] == [20, 21]
    (tmp_path / "sent").write_bytes(pickle.dumps(functions))
    assert pickle.loads(pickle.dumps(functions)) == functions
    shutil.rmtree(folder)
    output = run_python(WORKER, tmp_path / "sent", env={"TFK_CACHE_DIR": tmp_path / "empty"})
    assert output == "20 21\n31\n"


USE = """
import numpy as np, tvm_ffi_kernels as tfk, late
print(late.size(np.ones(2, np.float32), PLUS=1))
try:
    print(late.size(np.ones(3, np.float32)))
except tfk.BuildError as error:
    print(error)
"""


@pytest.mark.parametrize("ship_sources", [False, True])
def test_wheel_holds_the_built_instances(folder, tmp_path, ship_sources):
    module = tfk.load("late", folder / "size.cc", "size")
    module.size(ones(2), PLUS=1)
    wheel = tfk.build_wheel(module, "late", "1", tmp_path, ship_sources=ship_sources)
    shutil.rmtree(folder)
    site = unpack(wheel, tmp_path / "site")
    held, other = run_with(site, USE, env={"TFK_CACHE_DIR": tmp_path / "empty"}).splitlines()
    assert held == "21"
    if ship_sources:
        assert other == "30"
        return
    assert other.startswith(
        "size<D=3> is not in late, which has no sources to build it from. It has <D=2, PLUS=1>;"
    )
    typed = """import numpy as np, late
count: int = late.size.specialize(PLUS=1)(np.ones(2), D=2)
late.size(np.ones(2), PLUS="1")  # type: ignore[arg-type]
late.size.specialize(MINUS=1)  # type: ignore[call-arg]
"""
    command = [sys.executable, "-m", "mypy", "--strict", write(tmp_path / "use.py", typed)]
    assert "Success" in run_outside(*command, cwd=tmp_path, env={"PYTHONPATH": site})
