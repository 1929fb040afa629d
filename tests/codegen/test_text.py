import json
from pathlib import Path

import pytest

import tvm_ffi_kernels
from tests.optional_programs import HOST_COMPILERS
from tvm_ffi_kernels._codegen.text import UserText

from .support import declaration, parameters, preprocess, scan

COMPILERS = pytest.mark.parametrize("compiler", HOST_COMPILERS)


@COMPILERS
def test_system_headers_are_not_read(compiler):
    source = "#include <math.h>\nfloat tanh(float x, int n);"
    assert parameters(declaration(source, "tanh", compiler=compiler)) == [("x", None), ("n", None)]


def test_bundled_headers_are_not_read():
    include = Path(tvm_ffi_kernels.__file__).parent / "include"
    text = preprocess("#include <tvm/ffi/container/tensor.h>\nint mine;", f"-I{include}")
    assert UserText(text).code.split() == [b"int", b"mine;"]


def test_cuda_toolkit_headers_are_not_read(tmp_path):
    (tmp_path / "cuda_fp16.h").write_text("int early;")
    (tmp_path / "cuda_runtime.h").write_text("int runtime;")
    text = preprocess("#include <cuda_fp16.h>\n#include <cuda_runtime.h>\nint x;", f"-I{tmp_path}")
    assert UserText(text).code.split() == [b"int", b"x;"]


@COMPILERS
def test_system_macro_inside_a_declaration_is_kept(compiler):
    source = "#include <stdint.h>\n#include <stddef.h>\nvoid f(void* p = NULL, int n = INT8_MAX);"
    found = declaration(source, compiler=compiler)
    assert parameters(found) == [("p", "__null"), ("n", "(127)")]
    assert found["line"] == 3


@COMPILERS
def test_users_header_is_read_and_known_by_its_base_name(tmp_path, compiler):
    folder = tmp_path / 'é "x" \\y'
    folder.mkdir()
    (folder / "noyau é.h").write_text("#include <stddef.h>\n" + "\n" * 20 + "void f(int x);\n")
    unit = scan('#include "noyau é.h"', "f", flags=[f"-I{folder}"], compiler=compiler)
    assert [(d["file"], d["line"]) for d in unit["declarations"]] == [("noyau é.h", 22)]
    assert tmp_path.name not in json.dumps(unit)


def test_preprocessor_picks_the_branch():
    source = "#ifdef WIDE\nvoid f(double wide);\n#else\nvoid f(float narrow);\n#endif"
    assert parameters(declaration(source)) == [("narrow", None)]
    assert parameters(declaration(source, flags=["-DWIDE"])) == [("wide", None)]


@pytest.mark.parametrize(
    "statement",
    [
        'auto s = "} void f(int wrong) {";',
        'auto s = "\\"{\\\\";',
        'auto s = R"x(\n)" } void f(int wrong);\n# 1 "a.h"\n)x";',
        "char c = '{', d = '\\'', e = '\"', g = u8'(';",
        "int n[] = {1'000, '}', 0xA'B};",
        "int g(char c) { switch (c) { case'{': return 1; } return 0; }",
        "/* { void f(int wrong); */ // } it's \"",
        '#pragma message("{")',
    ],
)
def test_literals_and_comments_are_not_code(statement):
    unit = scan(f"{statement}\nvoid f(int x);", "f")
    assert unit["well_formed"]
    assert [parameters(found) for found in unit["declarations"]] == [[("x", None)]]
