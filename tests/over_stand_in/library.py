"""The one library that these tests share. Importing this loads no stand-in."""

from pathlib import Path

import tvm_ffi_kernels as tfk

HERE = Path(__file__).parent
COPIES = ["copy", *(f"copy<{each}>" for each in ("float", "__half", "__nv_bfloat16"))]
OTHERS = """describe plain_copy of_list of_nothing make with_lengths pass_span same shaped hungry
    twice launch_then_throw guarded launch_by forgetful0 forgetful1 forgetful2 forgetful3 harmless
    host_only try_to_allocate like_lengths context_device guard_alone with_scratch keep forget
    make_aligned host_context_device churn cleared cleared_by_cpp"""


def load(**options):
    sources = [HERE / "kernels.cc", HERE / "kernels.cu"]
    return tfk.load("stand_in", sources, COPIES + OTHERS.split(), cuda_archs="8.0", **options)
