import pickle
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels._build import file_spec, inline_spec


@pytest.mark.parametrize("name", ["", "my-module", "1st", "../up", "a b", "a.b", "x;rm", "x\n"])
def test_module_name_that_is_no_identifier_is_refused(name, cache):
    with pytest.raises(ValueError, match="is not an identifier"):
        tfk.build_inline(name, "//")
    assert not cache.exists()


@pytest.mark.parametrize("function", ["", "a b", "f()", "1f", "f;g"])
def test_function_name_that_is_no_identifier_is_refused(function):
    with pytest.raises(ValueError):
        tfk.build_inline("m", "//", functions=function)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"extra_cflag": []}, TypeError, "no option 'extra_cflag'; did you mean extra_cflags"),
        ({"extra_cflags": [3]}, TypeError, "extra_cflags takes a str or a list of them, not 3"),
        ({"extra_ldflags": ["a\nb"]}, ValueError, "line break"),
        ({"defines": {"a b": 1}}, ValueError, "defines holds 'a b=1'"),
        ({"functions": {"f": 3}}, TypeError, "docstring of f"),
        ({"cuda_sources": Path("k.cu")}, TypeError, "files go to load"),
        ({"backend": "hip"}, ValueError, 'the only one is "cuda"'),
        ({"embed_cubin": b"image"}, TypeError, "embed_cubin maps each name to bytes or a path"),
        ({"embed_cubin": {"k": b""}}, ValueError, "embed_cubin has an empty image for k"),
        ({"embed_cubin": {"k; x": b"1"}}, ValueError, "use letters, digits and underscores"),
        ({"embed_cubin": {"k": 1}}, TypeError, "takes bytes or a path for k, not 1"),
        ({"embed_cubin": {"k": ".version 8\n"}}, FileNotFoundError, "give PTX as bytes"),
        ({"output": "m.a"}, ValueError, r"must name a \.so file or a \.o file"),
    ],
)
def test_bad_option_is_refused_by_name(options, error, message):
    with pytest.raises(error, match=message):
        tfk.build_inline("m", "//", **options)


@pytest.mark.parametrize(
    ("sources", "error", "message"),
    [
        (None, ValueError, "nothing to build"),
        ("missing.cc", FileNotFoundError, r"no source file /.*missing\.cc"),
        ("kernel.h", ValueError, "a header needs no mention"),
        ("void f() {\n}", ValueError, "source text goes to load_inline"),
    ],
)
def test_bad_source_is_refused(sources, error, message):
    with pytest.raises(error, match=message):
        tfk.build("m", sources)


def test_spellings_of_one_request_give_one_spec(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    one = file_spec("m", ["m.c", "./m.c"], None, None, "f", {"defines": {"B": True, "A": None}})
    other = file_spec("m", None, project.source, None, {"f": ""}, {"defines": ["A", "B=1"]})
    assert one == other


def test_spec_is_frozen_hashable_and_pickles():
    spec = inline_spec("m", ["a", "b"], "c", {"f": "doc"}, {"cuda_archs": [90], "debug": True})
    assert {spec} == {pickle.loads(pickle.dumps(spec))}
    with pytest.raises(AttributeError):
        spec.name = "other"


def test_source_saved_as_utf16_is_refused_by_name(project):
    project.source.write_text(project.source.read_text(), encoding="utf-16")
    with pytest.raises(tfk.BuildError, match=r"m\.c is UTF-16.*save it as UTF-8"):
        project.value()
