from pathlib import Path

import pytest

import tvm_ffi_kernels as tfk

SOURCE = Path(__file__).with_name("kernels.cc")
FUNCTIONS = """apply type_of untyped groups laid_out constrained total
    closed<64> closed<128> single<4> flagged<float,true> flagged<float>
    keyed<1> keyed<2> with_weights<2> with_weights<3>"""


@pytest.fixture(scope="session")
def mod():
    return tfk.load("templates", SOURCE, functions=FUNCTIONS.split())
