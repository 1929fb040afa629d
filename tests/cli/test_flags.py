import shlex
from pathlib import Path

import tvm_ffi_kernels as tfk
from tests.helpers.processes import run


def test_the_flags_build_a_library_that_loads(cli):
    Path("own.cc").write_text(
        "#include <tvm/ffi/function.h>\n"
        "TVM_FFI_DLL_EXPORT_TYPED_FUNC(next, [](int x) { return x + 1; });"
    )
    run("c++", "own.cc", *shlex.split(cli("flags").out), "-o", "own.so")
    assert tfk.load_module("own.so").next(1) == 2


def test_each_part_is_printed_alone_and_in_json(cli):
    parts = cli("flags", "--cuda", "--json").json
    assert parts["cflags"] == shlex.split(cli("flags", "--cuda", "--cflags").out)
    assert parts["ldflags"] == shlex.split(cli("flags", "--cuda", "--ldflags").out)
    assert parts["cflags"] == tfk.compile_flags(cuda=True) != tfk.compile_flags()
    assert parts["include_dir"] == cli("flags", "--include-dir").out.strip() == tfk.include_dir()
    assert parts["cmake_dir"] == cli("flags", "--cmake-dir").out.strip() == tfk.cmake_dir()
