"""std::shared_ptr as a parameter and a result."""

import copy
import pickle
import shutil
import weakref
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tvm_ffi_kernels._runtime.module import load_library

from .conftest import STRICT

HERE = Path(__file__).parent
FUNCTIONS = """make frozen size_of grow alive attach fill backwards keep drop_on_a_thread words hide
    reveal first_state read_first twice last_word pass_on second_state read_second
    later""".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def mod():
    sources = [HERE / "handles.cc", HERE / "handles_second.cc"]
    return tfk.load("handles", sources, FUNCTIONS, extra_cflags=STRICT)


@pytest.fixture(scope="module", params=["c++", pytest.param("cuda", marks=pytest.mark.nvcc)])
def two_units(request, mod, tmp_path_factory):
    if request.param == "c++":
        return mod
    second = write(tmp_path_factory.mktemp("handles") / "second.cu", '#include "handles_second.cc"')
    sources = [HERE / "handles.cc", second]
    return tfk.load("handles", sources, FUNCTIONS, extra_include_paths=[HERE], cuda_archs="8.0")


def test_handle_goes_back_to_the_same_object(mod):
    plan = mod.make(3)
    mod.grow(plan)
    assert mod.size_of(plan) == 4
    assert np.from_dlpack(mod.fill(plan, 2)).tolist() == [4, 4]


def test_null_is_none(mod):
    assert (mod.make(0), mod.size_of(None), mod.size_of()) == (None, 0, 0)


def test_handles_go_in_lists_and_optionals(mod):
    one, two, three, four = map(mod.make, range(1, 5))
    assert list(map(mod.size_of, mod.backwards([one, None, two], three, four))) == [4, 3, 2, 0, 1]
    assert mod.backwards([], None, None) == ()
    with pytest.raises(TypeError, match=r"plans\[1\] must be Handle\[Plan\], got Handle\[Hidden\]"):
        mod.backwards([one, mod.hide(1)], None, None)


def test_const_handle_cannot_be_passed_as_a_mutable_one(mod):
    frozen = mod.frozen(mod.make(3))
    assert mod.size_of(frozen) == 3
    with pytest.raises(TypeError, match=r"plan must be Handle\[Plan\], got Handle\[const Plan\]$"):
        mod.grow(frozen)


def test_handle_and_other_values_are_not_taken_for_each_other(mod):
    with pytest.raises(TypeError, match=r"^grow\(\): plan must be Handle\[Plan\], got int$"):
        mod.grow(1)
    with pytest.raises(TypeError, match=r"^make\(\): size must be int, got Handle\[Plan\]$"):
        mod.make(mod.make(1))


def test_units_agree_on_a_type_that_they_share(two_units):
    mod = two_units
    assert (mod.twice(mod.make(4)), mod.last_word(mod.words())) == (8, "b")
    assert mod.reveal(mod.pass_on(mod.hide(7))) == 7
    assert mod.last_word.signatures[0].parameters[0].type == mod.words.signatures[0].result


def test_types_of_one_name_in_two_anonymous_namespaces_are_told_apart(two_units):
    mod = two_units
    assert (mod.read_first(mod.first_state()), mod.read_second(mod.second_state())) == (1, 2)
    with pytest.raises(TypeError, match=r"be Handle\[State\], got Handle\[State\], another type"):
        mod.read_second(mod.first_state())


def test_instance_that_is_built_later_shares_its_modules_types(two_units):
    mod = two_units
    assert mod.last_word(mod.later(mod.words(), None, kMore=3)) == "a3"
    assert mod.last_word(mod.later(mod.words(), mod.second_state(), kMore=3)) == "a5"
    with pytest.raises(TypeError, match=r"state must be Handle\[State\], got .* another type"):
        mod.later(mod.words(), mod.first_state(), kMore=3)


@pytest.mark.parametrize(
    ("name", "maker"), [("other", "the module handles"), ("handles", "another build of .*")]
)
def test_handle_of_another_module_is_refused(mod, tmp_path, name, maker):
    other = tfk.load_module(shutil.copy(mod.__file__, tmp_path / f"{name}.so"))
    message = rf"^grow\(\): plan is a Handle\[Plan\] of {maker}, but this function is in {name};"
    with pytest.raises(TypeError, match=message):
        other.grow(mod.make(1))
    assert tfk.load_module(mod.__file__).size_of(mod.make(1)) == 1


def test_module_is_not_named_after_its_file_as_in_a_wheel(mod, tmp_path):
    other = load_library(str(shutil.copy(mod.__file__, tmp_path / "library.tfk.so")), "pack.fast")
    assert repr(other.make(1)).startswith("<Handle[Plan] of pack.fast at")
    with pytest.raises(TypeError, match=r"but this function is in pack\.fast;"):
        other.grow(mod.make(1))


def test_object_is_destroyed_with_its_last_reference(mod):
    before = mod.alive()
    plan = mod.make(1)
    frozen = mod.frozen(plan)
    mod.keep(plan)
    del plan
    mod.keep(None)
    assert mod.alive() == before + 1
    del frozen
    assert mod.alive() == before


@pytest.mark.parametrize("last", ["python", "a C++ thread"])
def test_destroyed_object_lets_go_of_its_tensor(mod, last):
    plan, table = mod.make(1), np.ones(3)
    mod.attach(plan, table)
    mod.keep(None if last == "python" else plan)
    watch = weakref.ref(table)
    del table, plan
    if last != "python":
        assert watch() is not None
        mod.drop_on_a_thread()
    assert watch() is None


def test_objects_that_are_left_at_exit_are_destroyed(mod, run_python):
    script = """
        import sys, numpy, tvm_ffi_kernels as tfk
        mod = tfk.load_module(sys.argv[1])
        ours, theirs = mod.make(-1), mod.make(-1)
        mod.attach(ours, numpy.ones(1)), mod.attach(theirs, numpy.ones(1))
        mod.keep(theirs)
    """
    assert run_python(script, mod.__file__).split() == ["destroyed"] * 2


def test_handle_is_opaque(mod):
    plan = mod.make(1)
    assert repr(plan) == f"<Handle[Plan] of handles at {id(plan):#x}>"
    assert {plan: 1, mod.make(1): 2}[weakref.ref(plan)()] == 1
    assert mod.frozen.signatures[0].result == "Handle[const Plan]"
    with pytest.raises(TypeError, match="cannot create"):
        type(plan)()


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.copy, copy.deepcopy])
def test_handle_cannot_be_pickled_or_copied(mod, duplicate):
    with pytest.raises(TypeError, match=r"^a Handle\[Plan\] cannot be pickled or copied"):
        duplicate(mod.make(1))


def test_another_runtime_can_hold_a_handle_but_not_mix_modules(mod, run_python):
    script = """
        import shutil, sys
        sys.modules["torch"] = None  # it would be imported for nothing
        import tvm_ffi
        mod, other = map(tvm_ffi.load_module, [sys.argv[1], shutil.copy(sys.argv[1], "./b.so")])
        plan = mod.make(3)
        print(mod.size_of(plan), mod.alive())
        try:
            other.size_of(plan)
        except TypeError:
            print("refused")
        del plan
        print(mod.alive())
    """
    assert run_python(script, mod.__file__).split() == ["3", "1", "refused", "0"]
