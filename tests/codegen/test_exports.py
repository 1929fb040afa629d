import subprocess
import sys

import pytest

from tvm_ffi_kernels._codegen import export_name


@pytest.mark.parametrize(
    "entry",
    ["f", "::f", "a::b::f", "f<>", "f<float>", "a::f<b::c<int, 2>, (1 > 2)>", 'f<"n m">', "f <4> "],
)
def test_entry_gives_its_bare_name(entry):
    assert export_name(entry) == "f"


@pytest.mark.parametrize(
    "entry",
    [
        *("", "1f", "a b", "a-b", "a::", "a::::f", "f()", "é", "f\n", "f<", "f<a", "f<a>b"),
        *("f<a>, g<b>", "f<a>; int x<b>", "f<a\n#error\n>", "f<a/*>", 'f<">', "f<)(>", "f<a<b>"),
    ],
)
def test_malformed_entry_is_refused(entry):
    with pytest.raises(ValueError, match="does not name a function"):
        export_name(entry)


def test_naming_an_export_imports_no_parser():
    code = (
        "import sys; from tvm_ffi_kernels._codegen import export_name; export_name('f');"
        "print([name for name in sys.modules if 'tree_sitter' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
