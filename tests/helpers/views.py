"""Strategies for numpy views of every layout."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.lib.stride_tricks import as_strided


@st.composite
def sliced_views(draw, dtypes, min_dims=0, max_dims=4, min_side=0):
    """What slicing, transposing and broadcasting can make."""
    shape = draw(
        hnp.array_shapes(min_dims=min_dims, max_dims=max_dims, min_side=min_side, max_side=5)
    )
    array = np.arange(1, 1 + int(np.prod(shape))).astype(draw(dtypes)).reshape(shape)
    steps = st.sampled_from([1, 1, 1, 2, -1])
    array = array[(*(slice(None, None, draw(steps)) for _ in shape), ...)]
    if draw(st.booleans()):
        array = array.transpose(draw(st.permutations(range(array.ndim))))
    if array.ndim < max_dims and draw(st.booleans()):
        array = np.broadcast_to(array, (2, *array.shape))
    return array


@st.composite
def arbitrary_views(draw, buffer, ndim):
    """Any strides at all, within `buffer`, which has at least 400 items."""
    shape = draw(st.tuples(*[st.integers(1, 4)] * ndim))
    strides = draw(st.tuples(*[st.integers(-14, 14)] * ndim))
    start = draw(st.integers(190, 210))
    return as_strided(buffer[start:], shape, [step * buffer.itemsize for step in strides])


def addresses(array):
    """That of each item, in row-major order."""
    return [array.ctypes.data + int(np.dot(at, array.strides)) for at in np.ndindex(array.shape)]
