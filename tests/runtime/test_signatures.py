import dataclasses
import inspect
import pydoc

import numpy as np
import pytest

import tvm_ffi_kernels as tfk

X = np.ones(2, np.float32)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "rms_norm",
            '(x: In[float32, "... cols"], w: In[float32, "cols"], y: Out[float32, "... cols"] = '
            "None, eps: float = 1e-06) -> Tensor",
        ),
        (
            "twice",
            '(x: In[float32 | bfloat16 | int32, "..."], y: Out[float32 | bfloat16 | int32, "..."] '
            "= None) -> Tensor",
        ),
        (
            "needs_out",
            '(x: In[float32, "n"], y: Out[float32, "k"], z: Out[float32, "k n"] = None, count: int '
            "= <required>) -> tuple[Tensor, Tensor]",
        ),
        (
            "copy3",
            '(arg1: In[int16, "_ _ _", strided], /, y: Out[int16, "_ _ _", strided]) -> Tensor',
        ),
        (
            "keyword_named",
            "(in_: In[float32, \"n\"], lambda_: float = 0.5, mode: str = 'a,b') -> float",
        ),
    ],
)
def test_python_signature(typed, name, text):
    assert str(inspect.signature(typed[name])) == text
    assert repr(typed[name]) == f"<kernel {name}{text} on cpu>"


def test_plain_function_has_names_and_defaults_too(plain):
    assert str(inspect.signature(plain.fail)) == "(how: str, mark: int = 0) -> None"
    assert str(inspect.signature(plain.total_numel)) == (
        "(arg1: list[Tensor], arg2: Tensor | None, /) -> int"
    )


def test_records_are_frozen_and_say_where_it_runs(typed):
    (signature,) = typed.scale_rows.signatures
    (x,) = signature.parameters
    assert (signature.device, signature.cuda_archs) == ("cpu", ())
    assert (x.name, x.access, x.dtype, x.dims) == ("x", "inout", "float32", "... n")
    assert (x.layout, x.device, x.default) == ("rows", "cpu", inspect.Parameter.empty)
    with pytest.raises(dataclasses.FrozenInstanceError):
        x.name = "y"


def test_keywords_and_defaults(typed):
    assert typed.keyword_named(X) == 3.5
    assert typed.keyword_named(mode="", in_=X) == 0.5
    assert typed.keyword_named(X, **{"".join(["lambda", "_"]): 1}) == 4
    with pytest.raises(TypeError, match=r"^add\(\): a was given twice$"):
        typed.add(X, a=X)
    with pytest.raises(TypeError, match=r"^add\(\): there is no parameter out; it has a, b, c$"):
        typed.add(X, X, out=X)
    with pytest.raises(TypeError, match=r"^add\(\): a is missing; it must be Tensor$"):
        typed.add(b=X)


def test_null_pointer_may_be_a_default_but_not_an_argument(typed):
    assert [typed.null_defaults(), typed.null_defaults("a")] == [True, False]
    with pytest.raises(TypeError, match="text must be str, got None"):
        typed.null_defaults(None)


def test_library_carries_names_and_docs_for_help(typed):
    module = tfk.load_module(typed.__file__)
    assert inspect.ismodule(module)
    assert "rms_norm" in dir(module)
    assert module.rms_norm.__doc__ == "Root-mean-square norm over the last axis."
    for shown in (module, module.rms_norm):
        text = pydoc.render_doc(shown, renderer=pydoc.plaintext)
        assert "eps: float = 1e-06" in text
        assert "Root-mean-square norm over the last axis." in text
