from pathlib import Path

import tvm_ffi_kernels as tfk

HERE = Path(__file__).parent

_TEMPLATES = [f"{f}<{t}>" for f in ("scale", "scale_backward") for t in ("float", "double")]
_FUNCTIONS = """scale_accumulating total total_backward count_rows square_and_cube axpy
    axpy_backward counted_copy gather resize iota fill widen strides_of on_pages echo plain_double
    plain_double_backward add_each keep whereabouts length takes_pointer count_and_throw
    rotate positives positives_backward split_signs by_layout plain_result
    step negate_each nibbles make_plan use_plan count_more
    kept_table kept_pair same_twice own_address null_result null_item"""


def load_kernels():
    functions = _TEMPLATES + _FUNCTIONS.split()
    return tfk.load("kernels", [HERE / "kernels.cc"], functions, extra_cflags=["-O0"])


def load_templates():
    functions = """times times_backward spread wide head listed_spread<2> blocked<4>
        blocked_backward<8> listed<2> listed<3> listed<3,5> listed_backward<2,1>
        listed_backward<3,1> listed_backward<3,5>"""
    return tfk.load("templates", [HERE / "templates.cc"], functions.split(), extra_cflags=["-O0"])


def times_source(factor):
    """A notebook cell, before and after an edit."""
    return f"""
    void times(tfk::cpu::In<float, "n"> x, tfk::cpu::Out<float, "n"> y) {{
      for (int64_t i = 0; i < x.size(0); ++i) y(i) = {factor} * x(i);
    }}"""


def load_times(factor):
    return tfk.load_inline("cell", times_source(factor), functions="times").times
