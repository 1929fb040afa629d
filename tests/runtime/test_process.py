"""A library shares its process with torch, Python and other libraries, and must harm none."""

import re
from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import write
from tests.helpers.processes import run, with_mounts
from tests.helpers.projects import GXX, compile_c

ONE = "int one() { return 1; }"


def load_with_library(folder, name, value):
    compile_c(f"int {name}(void) {{ return {value}; }}", folder / f"lib{name}.so", "-shared")
    source = f'extern "C" int {name}(); int get() {{ return {name}(); }}'
    return tfk.load_inline("user", source, None, "get", extra_ldflags=[f"-L{folder}", f"-l{name}"])


def test_another_library_of_the_same_name_is_refused_and_a_copy_is_not(tmp_path):
    assert load_with_library(tmp_path / "a", "twin", 1).get() == 1
    assert load_with_library(tmp_path / "copy", "twin", 1).get() == 1
    with pytest.raises(OSError, match=r"links .*/b/libtwin\.so, but would run .*/a/libtwin\.so"):
        load_with_library(tmp_path / "b", "twin", 2)


def test_library_that_was_rebuilt_since_it_was_loaded_is_refused(tmp_path):
    assert load_with_library(tmp_path, "edited", 1).get() == 1
    with pytest.raises(OSError, match="would run the file as it was before it changed"):
        load_with_library(tmp_path, "edited", 2)


@pytest.mark.parametrize("name", ["cublas_helper", "nccl_ops", "ompute"])
def test_library_whose_name_starts_like_a_runtime_is_checked(tmp_path, name):
    assert load_with_library(tmp_path, name, 1).get() == 1
    with pytest.raises(OSError, match="would run the file as it was before it changed"):
        load_with_library(tmp_path, name, 2)


def test_two_wheels_copies_of_a_cuda_runtime_are_shared(tmp_path):
    """They have one name, and differ if each was patched for its own wheel."""
    for value in (1, 2):
        path = tmp_path / str(value) / "libcufft-0123abcd.so.11"
        text = f"int bundled(void) {{ return {value}; }}"
        compile_c(text, path, "-shared", f"-Wl,-soname,{path.name}")
        source = 'extern "C" int bundled(); int get() { return bundled(); }'
        assert tfk.load_inline("user", source, None, "get", extra_ldflags=path).get() == 1


def test_library_from_library_path_is_found_and_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("LIBRARY_PATH", str(tmp_path / "lib"))

    def load(value):
        text = f"int ambient(void) {{ return {value}; }}"
        compile_c(text, tmp_path / "lib/libambient.so", "-shared")
        source = f'extern "C" int ambient(); int get() {{ return ambient(); }} // {value}'
        return tfk.load_inline("user", source, None, "get", extra_ldflags="-lambient")

    assert load(1).get() == 1
    with pytest.raises(OSError, match="would run the file as it was before it changed"):
        load(2)


def test_no_folder_on_the_run_path_hides_a_library_of_another(tmp_path):
    def library(folder, name, value):
        text, path = f"int {name}(void) {{ return {value}; }}", tmp_path / folder / f"lib{name}.so"
        compile_c(text, path, "-shared", f"-Wl,-soname,{path.name}")
        return path

    source = 'extern "C" int tens(), ones(); int get() { return 10 * tens() + ones(); }'
    linked = [library("a", "tens", 1), library("b", "ones", 2)]
    library("a", "ones", 7)
    assert tfk.load_inline("both", source, None, "get", extra_ldflags=linked).get() == 12
    library("b", "tens", 7)
    with pytest.raises(tfk.BuildError, match=r"a/libones\.so hides .*b/libtens\.so hides"):
        tfk.build_inline("neither", source, None, "get", extra_ldflags=linked)


def test_rebuilt_static_library_has_statics_of_its_own(tmp_path):
    for start in (10, 20):
        text = (
            f"inline int& n() {{ static int n = {start}; return n; }} int up() {{ return ++n(); }}"
        )
        run(GXX, "-fPIC", "-c", write(tmp_path / "up.cc", text), "-o", tmp_path / "up.o")
        source = "int up(); int get() { return up(); }"
        module = tfk.load_inline("m", source, None, "get", extra_ldflags=tmp_path / "up.o")
        assert [module.get(), module.get()] == [start + 1, start + 2]


def test_static_libstdcxx_and_torch_both_format_numbers(run_python):
    source = "std::string show(int n) { std::ostringstream o; o << n; return o.str(); }"
    library = tfk.build_inline("s", source, None, "show", extra_ldflags="-static-libstdc++")
    script = f"""
        import tvm_ffi_kernels as tfk
        module = tfk.load_module({library!r})
        module.show(1)
        import torch
        try:
            torch.ones(31) @ torch.ones(47)
        except RuntimeError as error:
            print(module.show(1234), "47" in str(error))
    """
    assert run_python(script) == "1234 True\n"


def test_fast_math_at_the_link_leaves_subnormals_alone(run_python):
    script = f"""
        import struct, tvm_ffi_kernels as tfk
        tfk.load_inline("m", {ONE!r}, functions="one", extra_ldflags="-ffast-math")
        print(struct.pack("d", float("2e-323") / 2) != bytes(8))
    """
    assert run_python(script) == "True\n"


def test_omp_pragma_runs_in_a_forked_worker(run_python):
    source = "int count() {\nint n = 0;\n#pragma omp parallel reduction(+ : n)\n++n;\nreturn n;\n}"
    script = f"""
        import multiprocessing, tvm_ffi_kernels as tfk
        count = tfk.load_inline("p", {source!r}, functions="count", openmp=True).count
        count()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(count).get(120), count())
    """
    assert run_python(script, env={"OMP_NUM_THREADS": 2}) == "2 2\n"


@pytest.mark.parametrize(
    ("thrown", "said"), [('std::runtime_error("no table")', "no table"), ("1", "not a std::")]
)
def test_initialiser_that_throws_raises_at_each_load(thrown, said):
    source = f"static int table = []() -> int {{ throw {thrown}; }}();\nint f() {{ return table; }}"
    for _ in range(2):
        with pytest.raises(OSError, match=f"initialiser.*{said}"):
            tfk.load_inline("k", source, functions="f")


def test_sanitizer_with_no_preload_raises(run_python):
    script = f"""
        import tvm_ffi_kernels as tfk
        try:
            tfk.load_inline("k", {ONE!r}, functions="one", extra_cflags="-fsanitize=address")
        except OSError as error:
            print(error)
    """
    assert "LD_PRELOAD" in run_python(script)


@pytest.mark.needs("unshare")
def test_noexec_cache_is_named(tmp_path, run_python):
    (folder := tmp_path / "noexec").mkdir()
    script = f"import tvm_ffi_kernels as tfk; tfk.load_inline('n', {ONE!r}, functions='one')"
    mount = with_mounts(f"mount -t tmpfs -o noexec none {folder}")
    with pytest.raises(AssertionError, match=r"mounted noexec; .* TFK_CACHE_DIR"):
        run_python(script, prefix=mount, env={"TFK_CACHE_DIR": folder / "cache"})


def test_older_libstdcxx_in_the_process_is_named(tmp_path, run_python):
    source = '#include <filesystem>\nbool there() { return std::filesystem::exists("/"); }'
    library = tfk.build_inline("w", source, None, "there")
    current = Path(run("g++", "-print-file-name=libstdc++.so.6").strip()).read_bytes()
    older = write(tmp_path / "old/libstdc++.so.6", "")
    older.write_bytes(current.replace(b"GLIBCXX_3.4.26\0", b"GLIBCXX_3.4.2_\0"))
    script = f"import tvm_ffi_kernels as tfk; tfk.load_module({library!r})"
    with pytest.raises(AssertionError, match=re.escape(f"its compiler is newer than {older}")):
        run_python(script, env={"LD_LIBRARY_PATH": older.parent})
