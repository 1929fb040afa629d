"""`embed_cubin` in the cache, in pickles and in wheels. tests/over_stand_in launches one."""

import pickle
import tarfile

import pytest

import tvm_ffi_kernels as tfk
from tests.helpers import cubins
from tests.helpers.files import unpack
from tests.helpers.wheels import call_hook, run_with, write_project
from tvm_ffi_kernels._pickling.recipe import rebuild, write_recipe

# What TVM_FFI_EMBED_CUBIN declares, with no need of CUDA's headers.
SOURCE = """
extern "C" const char __tvm_ffi__cubin_a[], __tvm_ffi__cubin_a_end[];
tvm::ffi::Bytes image() {
  TVM_FFI_ICHECK(*__tvm_ffi__cubin_a_end == 0 && uintptr_t(__tvm_ffi__cubin_a) % 8 == 0);
  return {__tvm_ffi__cubin_a, size_t(__tvm_ffi__cubin_a_end - __tvm_ffi__cubin_a)};
}"""
IMAGE = bytes(range(256))

pytestmark = pytest.mark.nvcc


def load(image, **others):
    return tfk.load_inline("m", SOURCE, functions="image", embed_cubin={"a": image, **others})


def test_each_image_has_its_own_entry_in_the_cache(tmp_path):
    first = load(IMAGE)
    assert (first.image(), load(IMAGE[1:], A=b"other").image()) == (IMAGE, IMAGE[1:])
    (tmp_path / "a b.cubin").write_bytes(IMAGE)
    assert (
        load(tmp_path / "a b.cubin").__file__ == load(bytearray(IMAGE)).__file__ == first.__file__
    )


def test_missing_image_is_named():
    with pytest.raises(tfk.BuildError, match=r'pass embed_cubin=\{"a": image\}'):
        tfk.load_inline("m", SOURCE, functions="image")


def test_pickle_holds_the_image_in_its_binary_and_in_its_recipe():
    module = load(IMAGE)
    assert pickle.loads(pickle.dumps(module)).image() == IMAGE
    recipe, files = write_recipe(module.__tfk__.library)
    assert tfk.load_module(rebuild("elsewhere", recipe, files, (), ()).path).image() == IMAGE


def test_wheel_holds_the_image_in_its_library_and_beside_its_sources(tmp_path):
    table = """
        sources = ["ops.cc"]
        functions = ["image"]
        embed_cubin = { a = "images/a.cubin" }
        ship_sources = true
    """
    project = write_project(
        tmp_path / "project", table, {"ops.cc": SOURCE, "images/a.cubin": "PTX"}
    )
    with tarfile.open(call_hook("build_sdist", project, tmp_path)) as sdist:
        assert any(name.endswith("images/a.cubin") for name in sdist.getnames())
    site = unpack(call_hook("build_wheel", project, tmp_path), tmp_path / "site")
    script = """
        from my_kernels import ops
        from tvm_ffi_kernels import _installed
        folder = ops.__path__[0]
        spec = _installed._shipped_spec(folder, _installed._read_manifest("ops", folder))
        print(ops.image(), spec.cubins)
    """
    assert run_with(site, script) == "b'PTX' (('a', b'PTX'),)\n"


def test_launcher_builds_as_cuda_too_and_loads_with_no_driver():
    options = {"embed_cubin": {"copy": IMAGE}, "cuda_archs": "8.0"}
    module = tfk.load("as_cuda", None, cubins.FUNCTIONS, cuda_files=cubins.LAUNCHER, **options)
    assert module.embedded() == IMAGE


def test_instance_that_is_built_at_a_call_has_the_image():
    source = """
    #include <tvm/ffi/extra/cuda/cubin_launcher.h>
    TVM_FFI_EMBED_CUBIN(image);
    template <int I> int byte(bool loads) {
      if (loads) TVM_FFI_EMBED_CUBIN_GET_KERNEL(image, "kernel");
      return __tvm_ffi__cubin_image[I];
    }"""
    mod = tfk.load_inline("late", source, functions="byte", embed_cubin={"image": b"\1\2"})
    assert mod.byte(False, I=1) == 2
