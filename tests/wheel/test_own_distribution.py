"""This package itself, installed in each way that people install it."""

import shutil

import pytest

from tests.helpers.files import names_in
from tests.helpers.wheels import Environment, run_outside

BUILDS_A_KERNEL = '''
    import sys
    import numpy as np
    import tvm_ffi_kernels as tfk

    assert tfk.__file__.startswith(sys.prefix)
    mod = tfk.load_inline("ops", functions="twice", build_directory=sys.prefix, cpp_sources="""
    void twice(tfk::cpu::In<double, "n"> x, tfk::cpu::Out<double, "n"> y) {
      for (int64_t i = 0; i < x.size(0); ++i) y(i) = 2 * x(i);
    }""")
    print(mod.twice(np.arange(3.0)).tolist())
'''


def test_wheel_holds_every_module_and_header_and_the_support_library(wheelhouse, own_source):
    (wheel,) = wheelhouse.glob("tvm_ffi_kernels-*.whl")
    headers = own_source / "csrc"
    expected = {f"tvm_ffi_kernels/{p.relative_to(headers)}" for p in headers.glob("include/**/*.h")}
    stand_ins = (p for p in (headers / "torch").rglob("*") if p.is_file())
    expected |= {
        f"tvm_ffi_kernels/torch_include/{p.relative_to(headers / 'torch')}" for p in stand_ins
    }
    expected |= {str(p.relative_to(own_source)) for p in own_source.glob("tvm_ffi_kernels/**/*.py")}
    expected |= {
        f"tvm_ffi_kernels/{name}" for name in ("libtfk_support.a", "py.typed", "_core.pyi")
    }
    assert expected - set(names_in(wheel)) == set()


def test_installed_from_its_wheel_it_builds_a_kernel(this_environment):
    assert this_environment.run(BUILDS_A_KERNEL) == "[0.0, 2.0, 4.0]\n"


@pytest.mark.needs("another Python")
def test_installed_from_its_sdist_it_builds_a_kernel(other_environment):
    assert other_environment.run(BUILDS_A_KERNEL) == "[0.0, 2.0, 4.0]\n"


def test_without_the_wheel_extra_build_wheel_names_it(this_environment):
    said = this_environment.run("""
        import tvm_ffi_kernels as tfk
        try:
            tfk.build_wheel(None, "my-kernels", "1")
        except tfk.ToolchainError as error:
            print(error)
    """)
    assert "needs hatchling, editables, auditwheel" in said
    assert "tvm-ffi-kernels[wheel]" in said


@pytest.mark.network
def test_installed_from_a_git_url_it_builds_a_kernel(tmp_path, own_source):
    repository = shutil.copytree(own_source, tmp_path / "repository", symlinks=True)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-C", repository]
    run_outside(*git, "init")
    run_outside(*git, "add", ".")
    run_outside(*git, "commit", "--no-gpg-sign", "-m", "All of it")
    environment = Environment(tmp_path / "env")
    environment.pip("install", f"git+{repository.as_uri()}", "numpy")
    assert environment.run(BUILDS_A_KERNEL) == "[0.0, 2.0, 4.0]\n"
