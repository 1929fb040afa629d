"""The four entry points, through the real headers and loader."""

from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.helpers.projects import call
from tests.optional_programs import HOST_COMPILERS
from tvm_ffi_kernels import _loader
from tvm_ffi_kernels._build import workspace

pytestmark = pytest.mark.usefixtures("cache")

BY_HAND = """
#include <tvm/ffi/c_api.h>
#ifdef __cplusplus
extern "C"
#endif
int __tvm_ffi_NAME(void* self, const TVMFFIAny* arguments, int32_t count, TVMFFIAny* result) {
  result->type_index = kTVMFFIInt;
  result->v_int64 = 7;
  return 0;
}
"""


def test_edit_under_the_same_name_runs_new_code_and_old_handles_stay_valid():
    text = "inline int& n() { static int n; return n; }\nint f(int x) { return STEP * ++n() + x; }"
    old, new = (tfk.load_inline("m", text.replace("STEP", step), None, "f") for step in "12")
    assert [old.f(0), new.f(0), old.f(0), new.f(0)] == [1, 2, 2, 4]
    assert new.__tfk__.library.spec.name == new.__name__ == "m"


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
def test_files_of_each_kind_make_one_module(tmp_path, monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    by_macro = "#include <tvm/ffi/function.h>\nstatic int g(int x) { return -x; }\n"
    module = tfk.load(
        "m",
        [write(tmp_path / f"{n}.{n}", BY_HAND.replace("NAME", n)) for n in ("c", "cc")],
        cpp_files=write(tmp_path / "g.cpp", by_macro + "TVM_FFI_DLL_EXPORT_TYPED_FUNC(negate, g);"),
        keep_module_alive=True,
        backend=None,
    )
    assert (module.c(), module.cc(), module.negate(2)) == (7, 7, -2)


def test_kernel_error_carries_the_users_file_and_line(tmp_path):
    text = "\ufeff// é\r\nvoid f(int x) {\r\n  TVM_FFI_ICHECK(x);\r\n}"
    (source := tmp_path / "ops é.cc").write_bytes(text.encode())
    for module, place in (
        (tfk.load("m", source, "f"), "ops é.cc"),
        (tfk.load_inline("m", text, None, "f"), "m.cpp"),
    ):
        with pytest.raises(RuntimeError) as error:
            module.f(0)
        said = "\n".join([str(error.value), *getattr(error.value, "__notes__", [])])
        assert f"{place}:3" in said or f'{place}", line 3' in said
        assert str(tmp_path) not in said


def test_source_may_lean_on_headers_that_upstream_includes():
    text = "int f(int x) { return errno * 0 + std::vector<int>(x).size() + (isdigit('1') != 0); }"
    assert tfk.load_inline("m", text, None, "f").f(2) == 3


def test_comment_that_only_a_preprocessor_minds_is_harmless():
    text = "#define JOIN(a, b) a##b\nint JOIN(f /* name */, g)(int x) { return x; }"
    assert tfk.load_inline("m", text, None, "fg").fg(2) == 2


def test_preprocessor_overrules_a_guess_from_the_raw_text(monkeypatch):
    monkeypatch.setattr(workspace, "job_limit", lambda size: 2)
    module = tfk.load_inline("m", "int f(int x) { return x; }", None, "f", defines={"x": "y"})
    assert module.f(y=3) == 3


def test_right_guess_compiles_once_and_gives_the_same_binary(tmp_path, monkeypatch, capsys):
    binaries = []
    for jobs in (1, 2):
        monkeypatch.setattr(workspace, "job_limit", lambda size, jobs=jobs: jobs)
        text = "/// Doc.\nint f(int x, int y = 2) { return x + y; }"
        options = {"build_directory": tmp_path / str(jobs), "verbose": True}
        binaries.append(Path(tfk.build_inline("m", text, None, "f", **options)).read_bytes())
        shown = capsys.readouterr().err
        assert shown.count(" -c ") == 1
        assert (shown.index(" -c ") < shown.index(" -E ")) == (jobs == 2)
    assert binaries[0] == binaries[1]


def test_output_is_a_copy_to_keep(project, tmp_path):
    path = tfk.build("m", project.source, output="ops.so", build_directory=tmp_path / "out")
    assert (path, call(path)) == (str(tmp_path / "out/ops.so"), 1)


def test_library_pruned_just_before_loading_is_built_again(tmp_path, monkeypatch):
    load_library, pruned = _loader.load_library, []

    def prune_then_load(path, name):
        if not pruned:
            pruned.append(Path(path).unlink())
        return load_library(path, name)

    monkeypatch.setattr(_loader, "load_library", prune_then_load)
    assert tfk.load("m", write(tmp_path / "m.c", BY_HAND.replace("NAME", "f"))).f() == 7


@pytest.mark.parametrize(("flags", "is_prebuilt"), [([], True), (["-fshort-wchar"], False)])
def test_support_code_is_linked_prebuilt_unless_flags_change_the_abi(flags, is_prebuilt, capsys):
    text = "int f(int x) { TVM_FFI_ICHECK(x) << 2.5; return x; }"
    module = tfk.load_inline("m", text, None, "f", extra_cflags=flags, verbose=True)
    assert ("libtfk_support.a" in capsys.readouterr().err) == is_prebuilt
    with pytest.raises(RuntimeError, match=r"2\.5"):
        module.f(0)


def test_module_keeps_the_text_that_was_built(tmp_path):
    source = write(tmp_path / "m.c", text := BY_HAND.replace("NAME", "f"))
    modules = [tfk.load("m", source) for _ in range(2)]
    source.unlink()
    kept = [module.__tfk__.library.files[str(source)].content for module in modules]
    assert kept == [text.encode()] * 2


@pytest.mark.parametrize(
    "text",
    [
        "#define T float\n#include <tvm/ffi/container/tensor.h>\n#include <tfk/typed.h>\n"
        "int f() { T sum = 0; for (int i : {1, 2}) sum += i; TVM_FFI_ICHECK(sum); return sum; }",
        "#define VIEW(space) space##vm::ffi::ShapeView\nint f() { return VIEW(t){1, 3}[1]; }",
    ],
)
def test_source_builds_whichever_parts_of_the_prelude_it_needs(text):
    assert tfk.load_inline("m", text, None, "f").f() == 3
