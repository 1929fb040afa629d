"""The C++ type that each dtype deduces in a template."""

# Keep in step with kIsOwnElement in tfk/detail/templates.h.
CPP_TYPES = {
    "bool": "bool",
    **{f"{u}int{bits}": f"::{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64)},
    "float32": "float",
    "float64": "double",
    "float16": "::tfk::f16",
    "bfloat16": "::tfk::bf16",
    "float8_e4m3fn": "::tfk::f8_e4m3fn",
    "float8_e5m2": "::tfk::f8_e5m2",
    "float8_e8m0fnu": "::tfk::f8_e8m0fnu",
    "float4_e2m1fnx2": "::tfk::f4_e2m1fn_x2",
    "complex64": "::std::complex<float>",
    "complex128": "::std::complex<double>",
}
