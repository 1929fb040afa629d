"""Loops over spans compile to the processor's vector instructions."""

import re

import pytest

from tests.helpers import ROOT
from tests.helpers.processes import run
from tests.optional_programs import HOST_COMPILERS

INCLUDE = ROOT / "csrc/include"
PACKED_MULTIPLY = r"\bv?mulps\b|\bfmul\s+v\d+\.4s"
SOURCE = """
#include <tfk/floats.h>
#include <tfk/span.h>

template <class T, class Layout>
void Scale(tfk::Span<const T, 2, Layout> x, tfk::Span<T, 2, Layout> y) {
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int64_t j = 0; j < x.size(1); ++j) y(i, j) = x(i, j) * 3.0f;
  }
}
auto instance = Scale<INSTANCE>;
"""


def is_vectorised(compiler, instance, *flags):
    options = ["-std=c++20", "-O3", f"-I{INCLUDE}", f"-DINSTANCE={instance}", *flags]
    command = [compiler, *options, "-S", "-o-", "-xc++", "-"]
    assembly = run(*command, input=SOURCE)
    return bool(re.search(PACKED_MULTIPLY, assembly))


@pytest.mark.parametrize("compiler", HOST_COMPILERS)
@pytest.mark.parametrize(
    "instance",
    ["float,tfk::contiguous", "float,tfk::rows", "tfk::f16,tfk::rows", "tfk::bf16,tfk::rows"],
)
def test_indexing_a_dense_axis_vectorises(compiler, instance):
    assert is_vectorised(compiler, instance)


def test_that_check_can_fail():
    assert not is_vectorised("g++", "float,tfk::contiguous", "-fno-tree-vectorize")
