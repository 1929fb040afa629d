"""The headers that torch's own would have brought, for a source that uses one of their names.

Each takes about as long to compile as all of our stand-ins for torch's do.
"""

import re

from ..text import UserText

# Beyond those of `std_headers`. These count after `std::`, or anywhere after `using namespace std`.
_STANDARD = {
    "atomic": "atomic atomic_ref",
    "bit": "bit_cast bit_ceil bit_width countl_zero countr_zero popcount",
    "bitset": "bitset",
    "chrono": "chrono",
    "complex": "complex",
    "deque": "deque",
    "exception": "current_exception exception_ptr terminate",
    "list": "list",
    "map": "multimap",
    "mutex": "call_once lock_guard mutex once_flag scoped_lock unique_lock",
    "numbers": "numbers",
    "numeric": "accumulate exclusive_scan gcd inclusive_scan inner_product iota lcm partial_sum",
    "queue": "priority_queue queue",
    "set": "multiset set",
    "span": "span",
    "stack": "stack",
    "thread": "this_thread thread",
    "unordered_set": "unordered_set",
}
_MATH = """abs acosh? asinh? atan[2h]? cbrt ceil copysign cosh? erfc? exp2? expm1 fabs fdim floor
    fma fmax fmin fmod fpclassify frexp hypot ilogb isfinite isinf isnan isnormal ldexp lerp lgamma
    l{0,2}rint l{0,2}round log(?:10|1p|2|b)? modf nan nearbyint nextafter pow remainder remquo
    scalbl?n signbit sincos sinh? sqrt tanh? tgamma trunc"""
# By a pattern for a whole word.
_ANYWHERE = {
    # Without <math.h>, `exp` of a float would be computed in double.
    "math.h": rf"(?:{'|'.join(_MATH.split())})[fl]?|INFINITY|NAN|HUGE_VALF?|M_[0-9A-Z_]+",
    "vector": "vec|IntArrayRef|TensorList|ArrayRef",
    "string": "str|name",
    "ostream": "Unless[A-Z]{2}",  # TORCH_CHECK_EQ and its kin, of an enum
    "c10/util/Optional.h": "optional|nullopt|make_optional",
    "ATen/DeviceGuard.h": "device_of",
    "tvm/ffi/extra/stl.h": "(?:make_)?(?:tuple|pair)|array",
}
_IN_CUDA = {
    "cuda_fp16.h": r"\w*half\w*",
    "cuda_bf16.h": r"\w*bfloat16\w*",
    "c10/core/DeviceGuard.h": "(?:Optional)?DeviceGuard",
}
# Too common as names of variables.
_ONLY_CALLED = {"vec", "str", "name"}


def implied_headers(source: UserText) -> list[str]:
    code = source.code.decode(errors="replace")
    words = set(re.findall(r"\w+", code))
    words -= {word for word in _ONLY_CALLED if not re.search(rf"\b{word}\s*\(", code)}
    is_open = re.search(r"using\s+namespace\s+(?:::)?std\s*;", code)
    standard = words if is_open else set(re.findall(r"\bstd\s*::\s*(\w+)", code))
    patterns = dict(_ANYWHERE)
    if b"cuda_runtime.h" in source.other_files:
        # A source that includes one itself may have set its macros first.
        patterns |= {
            h: name for h, name in _IN_CUDA.items() if h.encode() not in source.other_files
        }
    listed = "\n".join(words)
    return [
        *(header for header, names in _STANDARD.items() if not standard.isdisjoint(names.split())),
        *(header for header, name in patterns.items() if re.search(rf"(?m)^(?:{name})$", listed)),
    ]
