import os
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("program.cc")


@pytest.fixture(scope="session")
def ours():
    from tvm_ffi_kernels.torch import load

    flags = ["-O1 -Wall -Werror -DTFK_HEADER_WARNINGS", os.environ.get("TEST_KERNEL_FLAGS", "")]
    return load("program", [PROGRAM], extra_cflags=flags)


@pytest.fixture(scope="session")
def torchs():
    """In torch's own cache, so that a second run takes seconds."""
    from torch.utils.cpp_extension import load

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_NO_COMPILER_WRAPPER", "1")  # It would run ccache, where there is one.
        return load("tfk_test_program", [str(PROGRAM)])


@pytest.fixture(params=["ours", pytest.param("torchs", marks=pytest.mark.torch_builder)])
def program(request):
    """`make test-torch-builder` holds torch's own build to the same assertions."""
    return request.getfixturevalue(request.param)
