"""What a source may use and still be compiled by NVRTC, after <tfk/device/rtc.h>."""

_OURS = "tfk/device/rtc/"
_IN_THE_PRELUDE = """assert.h cassert cfloat climits cmath cstddef cstdint cstdio cstdlib cstring
    float.h initializer_list limits.h math.h stddef.h stdint.h stdio.h stdlib.h string.h utility
    cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h vector_functions.h
    vector_types.h tfk/floats.h tfk/span.h tfk/tfk.h tfk/tile.h tfk/typed.h"""
# These need nothing but the wheel of CUDA's runtime. The last two came with CUDA 12.8.
_OF_THE_TOOLKIT = """cuComplex.h cuda_bf16.h cuda_fp16.h cuda_fp8.h math_constants.h
    cuda_fp4.h cuda_fp6.h"""

# Each system header, and what NVRTC is given in its place. None: the prelude has it.
HEADERS: dict[str, str | None] = {
    **dict.fromkeys(_IN_THE_PRELUDE.split()),
    **{header: header for header in _OF_THE_TOOLKIT.split()},
    **{header: f"{_OURS}{header}.h" for header in ("algorithm", "limits", "type_traits")},
    **dict.fromkeys(["cuda_pipeline.h", "cuda_pipeline_primitives.h"], f"{_OURS}pipeline.h"),
}

# Each has a form that ends in f, too.
_MATH = """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2
    expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb ldexp lgamma llrint llround log
    log10 log1p log2 logb lrint lround modf nan nearbyint nextafter pow remainder remquo rint round
    scalbln scalbn sin sinh sqrt tan tanh tgamma trunc"""
_OTHERS = """abs labs llabs isfinite isinf isnan signbit free malloc memcpy memset printf forward
    initializer_list move nullptr_t ptrdiff_t size_t int8_t int16_t int32_t int64_t intmax_t
    intptr_t uint8_t uint16_t uint32_t uint64_t uintmax_t uintptr_t"""
_TRAITS = """bool_constant false_type integral_constant true_type void_t conditional conditional_t
    enable_if enable_if_t remove_const remove_const_t remove_cv remove_cv_t remove_cvref_t
    remove_reference remove_reference_t is_arithmetic is_arithmetic_v is_const is_const_v
    is_floating_point is_floating_point_v is_integral is_integral_v is_pointer is_pointer_v is_same
    is_same_v is_signed is_signed_v is_trivially_copyable is_trivially_copyable_v is_unsigned
    is_unsigned_v"""

# Each name after `std::`, and the header that NVRTC needs for it.
STD_NAMES: dict[str, str | None] = {
    **{name + suffix: None for name in _MATH.split() for suffix in ("", "f")},
    **dict.fromkeys(_OTHERS.split()),
    **dict.fromkeys(["clamp", "max", "min"], HEADERS["algorithm"]),
    **dict.fromkeys(_TRAITS.split(), HEADERS["type_traits"]),
    "numeric_limits": HEADERS["limits"],
}

_TFK = """Optional Span aligned bf16 contiguous cpu cuda f16 f4_e2m1fn_x2 f8_e4m3fn f8_e5m2
    f8_e8m0fnu inplace load_tile rows store_tile strided zeroed"""

# Each name after `tfk::`. All that is in `tfk::cpu` and `tfk::cuda` works.
TFK_NAMES = frozenset(_TFK.split())
