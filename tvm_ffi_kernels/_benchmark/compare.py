"""Whether a result is close enough to the reference's, and if not, how to say so."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A few roundings for the narrow types, which are accumulated in float32. The wide ones leave room
# for sums in another order.
_RTOL = {
    "float64": 1e-10,
    "complex128": 1e-10,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float16": 2e-3,
    "bfloat16": 1.6e-2,
}
_CHUNK = 1 << 20  # elements; doubles of a whole large result might not fit in memory


def default_rtol(dtypes: Iterable[str]) -> float:
    """That of the coarsest; zero for integers."""
    return max(map(_rtol_of, dtypes), default=0)


def _rtol_of(dtype: str) -> float:
    if dtype.startswith("float8_e"):  # one step of the mantissa, as in float8_e4m3
        return 0.5 ** int(dtype[len("float8_e4m")])
    return _RTOL.get(dtype, 0)


def mismatch(
    got: NDArray[Any], expected: NDArray[Any], rtol: float, atol: float | None
) -> str | None:
    """None if they agree. A NaN agrees with a NaN, and an infinity with itself."""
    if got.shape != expected.shape:
        return f"has shape {got.shape}, but the reference gives {expected.shape}"
    is_numeric = got.dtype.kind in "biufc" and expected.dtype.kind in "biufc"
    if not is_numeric:
        return None if np.array_equal(got, expected) else f"is {got}, not {expected}"
    if atol is None:
        atol = rtol * _typical_magnitude(expected)
    ours, theirs = got.reshape(-1), expected.reshape(-1)
    wrong = np.empty(got.size, bool)
    for start in range(0, got.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        wrong[part] = ~_close(ours[part], theirs[part], rtol, atol)
    if not wrong.any():
        return None
    first = int(wrong.argmax())
    return (
        f"differs from the reference in {where(wrong.reshape(got.shape))}: {ours[first]!s}, not "
        f"{theirs[first]!s} (rtol={rtol:.2g}, atol={atol:.2g})"
    )


def where(marks: NDArray[np.bool_]) -> str:
    index = ", ".join(map(str, np.unravel_index(marks.argmax(), marks.shape)))
    count = f"{np.count_nonzero(marks):,} of {marks.size:,} elements"
    return f"{count}, first at [{index}]" if marks.ndim else "its value"


def _close(got: NDArray[Any], expected: NDArray[Any], rtol: float, atol: float) -> Any:
    if rtol == atol == 0:  # as doubles, two large integers could be equal
        return (got == expected) | ((got != got) & (expected != expected))
    wide = np.result_type(got, expected, np.float64)
    return np.isclose(got.astype(wide), expected.astype(wide), rtol, atol, equal_nan=True)


def _typical_magnitude(values: NDArray[Any]) -> float:
    """A fixed atol would pass zeros for a long softmax, and fail a large sum that cancels."""
    nonzero = values[np.isfinite(values) & (values != 0)]
    sample = nonzero[:: nonzero.size // _CHUNK + 1].astype(np.result_type(values, np.float64))
    return float(np.median(abs(sample))) if sample.size else 0
