"""Python callables as parameters, and C++ functions as results."""

import gc
import sys
import threading
import traceback
import weakref
from pathlib import Path

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.processes import wait_until


@pytest.fixture(scope="module")
def mod(load):
    return load(Path(__file__).with_name("callbacks.cc"), "*", flags=["-O0"])


class PickyError(Exception):
    def __init__(self, code, detail):
        super().__init__(f"{code}: {detail}")


def raiser(error):
    def fail(*_):
        raise error

    return fail


def test_each_kind_of_argument_arrives(mod):
    seen = []
    mod.call_with_each_kind(lambda *args: seen.extend(args))
    assert seen == [
        1,
        2.5,
        True,
        None,
        "raw",
        "a\0b",
        "float16",
        (1, 2),
        (),
        None,
        2**64 - 1,
        {"k": 1},
    ]


@pytest.mark.parametrize(
    "value", [None, 3, 2.5, "long enough to be copied", b"\0", ("a", (1,)), {1: "b"}]
)
def test_result_comes_back(mod, value):
    assert mod.call(lambda given: given, [value]) == value


def test_any_callable_will_do(mod):
    class Square:
        def __call__(self, x):
            return x * x

    assert mod.integrate(Square(), 2) == (0.25**2 + 0.75**2) / 2
    assert mod.integrate(np.ceil, 4) == mod.integrate({0.5: 1}.get, 1) == 1
    assert mod.call(mod.typed, [lambda n, text: len(text * n)]) == 2


def test_none_is_a_null_function(mod):
    assert mod.typed() == mod.typed(None) == -1
    with pytest.raises(TypeError, match="a Function that is None cannot be called"):
        mod.call(None, [])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.typed(3), r"typed\(\): f must be a callable, got int"),
        (lambda m: m.pass_view(len, len), "x must be a tensor, got a callable"),
        (lambda m: m.typed(lambda *_: 1.5), "the callable's result must be int, got float"),
        (lambda m: m.call(lambda: {1}, []), r"<lambda>\(\): the result has the type set"),
        (lambda m: m.typed(lambda *_: [{1}]), r"<lambda>\(\): the result has the type set"),
        (lambda m: m.pass_stack_memory(print), r"print\(\): argument 1 is a view of memory that"),
        (lambda m: m.adder(1)("x"), 'argument 1 of the function must be int, got the str "x"'),
        (lambda m: m.pass_rows(m.zeros_maker(), np.ones((1, 2), "f")), "1 of zeros_like is a span"),
        (lambda m: m.typed(PickyError), "f is the class PickyError, .* pass a lambda"),
        (lambda m: m.zeros_maker()(), "zeros_like takes 1 argument, got 0"),
        (lambda m: m.adder(1)({1}), "argument 1 has the type set"),
        (lambda m: m.adder(1)(x=1), "pass its arguments by position"),
    ],
)
def test_what_cannot_cross_is_named(mod, call, message):
    with pytest.raises(TypeError, match=message):
        call(mod)


@pytest.mark.parametrize("kind", [lambda: PickyError(4, "no"), KeyboardInterrupt, StopIteration])
@pytest.mark.parametrize(
    "call",
    [
        lambda m, f: m.call(f, []),
        lambda m, f: m.integrate(f, 3),
        lambda m, f: m.copy_and_rethrow(f, raiser(OSError("in the cleanup"))),
        lambda m, f: m.throw_the_last([raiser(OSError()), f]),
        lambda m, f: m.on_threads(f, np.ones(1), 3),
        lambda m, f: m.call(m.call, [f, []]),
        lambda m, f: m.twice(f)(1),
    ],
    ids=["plain", "std", "copied", "assigned", "threads", "nested", "closure"],
)
def test_exception_arrives_as_the_same_object_with_its_traceback(mod, call, kind):
    error = kind()
    with pytest.raises(type(error)) as caught:
        call(mod, raiser(error))
    assert caught.value is error
    assert traceback.extract_tb(error.__traceback__)[-1].name == "fail"


def test_result_that_the_kernel_ignores_may_be_anything(mod, torch):
    seen = []
    for result in (object(), [{1}], 2**70, torch.ones(1, requires_grad=True)):
        mod.notify(*[lambda result=result: seen.append(result) or result] * 2)
    assert len(seen) == 8


@pytest.mark.parametrize("result", ["std::string_view", "std::vector<std::optional<const char*>>"])
def test_result_that_would_dangle_does_not_compile(result):
    source = f"void f(tvm::ffi::TypedFunction<{result}()> g) {{ g(); }}"
    with pytest.raises(tfk.BuildError, match="a function's result must own its value"):
        tfk.load_inline("dangles", source, functions="f")


def test_kernel_may_catch_the_exception(mod):
    assert mod.describe_failure(raiser(PickyError(4, "né"))) == "PickyError: 4: né"
    with pytest.raises(IndexError, match="the kernel's own"):
        mod.replace_failure(raiser(ValueError()))


def test_exception_that_cannot_be_printed_still_arrives(mod):
    class MuteError(Exception):
        __str__ = raiser(ValueError())

    with pytest.raises(MuteError):
        mod.call(raiser(MuteError()), [])


def test_refusal_inside_a_callable_does_not_say_that_the_outer_kernel_never_started(mod):
    from tvm_ffi_kernels._runtime.refusals import may_retry

    with pytest.raises(TypeError) as caught:
        mod.call(lambda: mod.typed({1}), [])
    assert not may_retry(caught.value)


def test_endless_recursion_is_an_error(mod):
    def again():
        return mod.call(again, [])

    with pytest.raises(RecursionError):
        again()
    assert mod.call(lambda: 1, []) == 1


def test_tensor_argument_is_the_callers_own_object(mod, torch):
    for x in (np.ones((2, 3), "f")[:, ::2], torch.ones(2, 3).T, tfk.from_dlpack(np.ones(0))):
        assert mod.pass_view(lambda given, x=x: given is x, x)
        assert mod.pass_owner(lambda given, x=x: given is x, x)


def test_callable_writes_a_typed_output(mod, torch):
    x = torch.arange(6.0).reshape(2, 3)
    y = mod.pass_typed(lambda x, y: torch.neg(x, out=y), x)
    assert torch.equal(y, -x)


def test_output_that_no_framework_allocated_is_lent_too(mod):
    y = mod.pass_output(lambda y: np.from_dlpack(y).fill(3))
    assert np.from_dlpack(y).tolist() == [3, 3]


def test_lent_scratch_lives_as_long_as_python_keeps_it(mod):
    kept, like = [], tfk.from_dlpack(np.ones(1, "f"))
    assert mod.pass_scratch(kept.append, like, 3) == 3
    assert [np.from_dlpack(each)[0] for each in kept] == [0, 1, 2]


def test_lent_temporaries_are_freed_once_python_drops_them(mod):
    assert mod.pass_scratch(id, tfk.from_dlpack(np.ones(1, "f")), 1000) < 100


def test_part_of_an_argument_is_a_view_that_outlives_it(mod):
    x, rows = np.arange(6, dtype="f").reshape(2, 3).copy(), []
    alive = weakref.ref(x)
    mod.pass_rows(rows.append, x)
    assert np.shares_memory(rows[1], x)
    del x
    assert [row.tolist() for row in rows] == [[[1, 2]], [[4, 5]]]
    assert alive() is not None
    rows.clear()
    assert alive() is None


def test_part_of_a_read_only_argument_is_read_only(mod):
    x, rows = np.ones((1, 3), "f"), []
    x.flags.writeable = False
    mod.pass_rows(rows.append, x)
    assert not rows[0].flags.writeable


def test_new_tensor_is_of_the_callers_framework(mod, torch):
    assert mod.pass_fresh(lambda fresh: fresh.fill_(5), torch.ones(1)) == 5
    assert mod.pass_fresh(lambda fresh: fresh.fill(6), np.ones(1, "f")) == 6


def test_returned_tensors_are_released_during_the_call(mod):
    made = []

    def make():
        assert sum(each() is not None for each in made) <= 1
        x = np.full(1, 2, "f")
        made.append(weakref.ref(x))
        return x

    assert mod.sum_returned(make, 50) == 100


def test_returned_tensor_that_requires_grad_is_refused(mod, torch):
    with pytest.raises(RuntimeError, match="the result requires grad"):
        mod.sum_returned(lambda: torch.ones(1, requires_grad=True), 1)


def test_kernels_threads_call_at_once_and_see_its_arguments(mod):
    x, together = np.zeros(4), threading.Barrier(4, timeout=60)

    def work(index, given):
        together.wait()
        given[index] = (given is x) + mod.call(lambda: index, [])

    mod.on_threads(work, x, 4)
    assert x.tolist() == [1, 2, 3, 4]


def test_kept_callable_lives_until_any_thread_drops_it(mod):
    def same(x):
        return x

    alive, x = weakref.ref(same), np.ones(1)
    mod.keep(same)
    del same
    assert mod.get_kept() is alive()
    assert np.shares_memory(mod.call_kept(x), x)
    mod.drop_on_a_thread()
    wait_until(lambda: alive() is None)
    assert mod.get_kept() is None


def test_callable_may_drop_itself(mod):
    mod.keep(lambda _: mod.keep(None) or 7)
    assert mod.call_kept(np.ones(1)) == 7


def test_nothing_leaks(mod):
    error, x = ValueError(), np.ones((2, 2), "f")
    fail = raiser(error)

    def use():
        mod.describe_failure(fail)
        mod.pass_rows(id, x)
        mod.twice(id)(x)
        error.__traceback__ = None
        gc.collect(0)
        return [sys.getrefcount(each) for each in (error, x, fail, id)]

    assert use() == use() == use()


def test_cpp_function_is_a_callable(mod):
    add = mod.adder(5)
    assert (add(1), mod.twice(add)(1), mod.call(add, [2])) == (6, 11, 7)
    made = mod.zeros_maker()(np.ones(2, np.int16))
    assert (type(made), made.tolist()) == (np.ndarray, [0, 0])


def test_cpp_function_reports_errors_to_python_and_to_another_library(mod):
    source = "int64_t at(tvm::ffi::Function f, int x) { return f(x).cast<int64_t>(); }"
    other, add = tfk.load_inline("other", source, functions="at"), mod.adder(5)
    for call in (add, lambda x: other.at(add, x)):
        assert call(1) == 6
        with pytest.raises(ValueError, match=r"negative \(.*callbacks\.cc:\d+\)"):
            call(-1)
        with pytest.raises(RuntimeError, match="unlucky"):
            call(13)


def test_python_exits_with_daemon_threads_calling_and_a_callable_kept(mod, run_python):
    script = """
        import sys, threading
        import tvm_ffi_kernels as tfk

        mod, called = tfk.load_module(sys.argv[1]), threading.Event()
        mod.keep(print)
        mod.call_for_ever(called.set)
        print(called.wait(60))
    """
    assert run_python(script, mod.__file__) == "True\n"
