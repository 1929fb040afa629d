import inspect

import pytest

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels._core import OMITTED
from tvm_ffi_kernels._operators.kernel import Kernel


def roles(kernel):
    return {each.name: each.role for each in kernel.parameters}


def test_parameters_are_the_kernels_without_its_outs(mod):
    kernel = Kernel(mod.scale)
    assert list(kernel.python_signature().parameters) == ["x", "w", "by"]
    assert kernel.bind("x", w="w") == ("x", "w", OMITTED)
    assert kernel.arrange("x", "w", 3) == ("x", "w", None, 3)
    with pytest.raises(TypeError, match=r"scale\(\) got an unexpected keyword argument 'y'"):
        kernel.bind("x", "w", y="y")


def test_an_out_of_unknown_shape_is_passed_by_the_caller(mod):
    assert roles(Kernel(mod.fill)) == {"value": "scalar", "y": "written"}
    assert Kernel(mod.fill).python_signature().parameters["y"].default is inspect.Parameter.empty


def test_an_optional_out_is_made_unless_writes_names_it(mod):
    assert roles(Kernel(mod.square_and_cube))["cube"] == "made"
    assert Kernel(mod.square_and_cube, "cube").bind("x") == ("x", None)


@pytest.mark.parametrize("writes", ["y", ["y"], 1, (1, "y")])
def test_writes_takes_names_or_positions(mod, writes):
    assert roles(Kernel(mod.plain_double, writes)) == {"x": "read", "y": "written"}


@pytest.mark.parametrize(
    ("name", "writes", "error", "message"),
    [
        ("plain_double", (), ValueError, "plain_double writes nothing.*writes="),
        ("plain_double", ["z"], ValueError, "writes has 'z', but plain_double can write x, y"),
        ("scale", ["x"], ValueError, "writes has 'x', but scale can write y"),
        ("length", (), TypeError, "length returns int.*Out parameter"),
        ("plain_result", (), TypeError, "plain_result returns Tensor.*tfk::empty"),
        ("make_plan", (), TypeError, r"make_plan returns Handle\[Plan\]"),
        ("use_plan", (), TypeError, r"plan of use_plan is Handle\[Plan\].*kept in a graph"),
        ("takes_pointer", [1], TypeError, "arg1 of takes_pointer is c_void_p"),
    ],
)
def test_what_cannot_be_an_operator_is_refused(mod, name, writes, error, message):
    with pytest.raises(error, match=message):
        Kernel(mod[name], writes)


def test_a_python_function_is_refused():
    with pytest.raises(TypeError, match="fn must be a kernel, got builtin_function"):
        Kernel(abs)


def test_implementations_may_differ_in_defaults_but_not_in_parameters():
    source = """using namespace tfk::cpu;
    void f(InOut<float, "n">, float eps = 1) {}
    void f(InOut<double, "n">, double eps = 2) {}
    void g(InOut<float, "n">) {}
    void g(InOut<double, "n">, int) {}"""
    mod = tfk.load_inline("forms", source, functions=["f", "g"])
    assert Kernel(mod.f).defaults == (OMITTED,)
    with pytest.raises(TypeError, match="implementations of g take different parameters"):
        Kernel(mod.g)
