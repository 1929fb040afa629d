"""TVM-FFI's registered objects, reflection and modules: a source may declare them, not use them."""

import pytest

import tvm_ffi_kernels as tfk
from tests.optional_programs import HOST_COMPILERS

DECLARED = """
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/memory.h>
#include <tvm/ffi/reflection/registry.h>

namespace ffi = tvm::ffi;
struct PlanObj : ffi::Object {
  explicit PlanObj(int size) : size(size) {}
  static void Register() { ffi::reflection::ObjectDef<PlanObj>().def_ro("size", &PlanObj::size); }
  int size;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("my.Plan", PlanObj, ffi::Object);
};
struct Plan : ffi::ObjectRef {
  explicit Plan(int size) { data_ = ffi::make_object<PlanObj>(size); }
  TVM_FFI_DEFINE_OBJECT_REF_METHODS_NULLABLE(Plan, ffi::ObjectRef, PlanObj);
};
struct Runner : ffi::ModuleObj {
  const char* kind() const final { return "runner"; }
  ffi::Optional<ffi::Function> GetFunction(const ffi::String&) final { return nullptr; }
};
"""


@pytest.fixture(params=HOST_COMPILERS)
def compiler(request, monkeypatch):
    monkeypatch.setenv("CXX", request.param)
    return request.param


def test_header_that_only_declares_them_compiles(compiler):
    source = "ffi::Array<ffi::String> f(ffi::Optional<ffi::Tensor>) { return {}; }"
    assert tfk.load_inline("declared", [DECLARED, source], None, "f").f(None) == ()


def test_type_is_declared_with_no_include():
    source = """
    struct AObj : tvm::ffi::Object { TVM_FFI_DECLARE_OBJECT_INFO("A", AObj, tvm::ffi::Object); };
    struct A : tvm::ffi::ObjectRef {
      TVM_FFI_DEFINE_OBJECT_REF_METHODS_NOTNULLABLE(A, tvm::ffi::ObjectRef, AObj);
    };
    int f() { return 1; }"""
    assert tfk.load_inline("bare", source, functions="f").f() == 1


@pytest.mark.parametrize(
    ("use", "what"),
    [
        ("int f() { return Plan(1)->size; }", "a registered object type"),
        ("void f(Plan plan) {}", "a registered object type"),
        ("void f() { PlanObj::Register(); }", "reflection"),
        ("TVM_FFI_STATIC_INIT_BLOCK() { g(); }\nvoid f() {}", "TVM_FFI_STATIC_INIT_BLOCK"),
        ("ffi::Module f() { return ffi::Module(ffi::make_object<Runner>()); }", "a C++ Module"),
        ('void f() { ffi::Module::LoadFromFile("a.so"); }', "a C++ Module"),
        ('void f() { ffi::Function::GetGlobalRequired("g")(); }', "the global registry"),
    ],
)
def test_use_is_one_plain_error(compiler, use, what):
    with pytest.raises(tfk.BuildError) as caught:
        tfk.load_inline("used", [DECLARED, use], functions="f", extra_cflags=["-O1"])
    # clang 14 leaves some of them to the linker.
    assert f"{what} is not part of tvm_ffi_kernels" in str(caught.value) or (
        compiler != "g++" and "undefined reference to `tfk::detail::left_out::" in str(caught.value)
    )
    assert str(caught.value).count("error:") == 1
    assert "migrating.md" in str(caught.value)
    assert compiler != "g++" or str(caught.value).startswith("used[1].cpp:1:")
