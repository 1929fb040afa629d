"""Runs each example kernel on a few awkward shapes, for compute-sanitizer to watch."""

import torch

import tvm_ffi_kernels as tfk
from tests.examples.checks import FUNCTIONS, ROW_SHAPES, sources
from tests.operators.rms_norm_cases import load_rms_norm

examples, norm = tfk.load("examples", sources(".cu"), FUNCTIONS), load_rms_norm(".cu")
for shape in [*ROW_SHAPES, (68, 36), (33, 65)]:
    # Made on the CPU, so that every kernel in the sanitizer's report is ours.
    x, w = torch.randn(shape), torch.randn(shape[-1])
    for dtype in torch.float32, torch.bfloat16:
        inputs = x.to(dtype).cuda(), w.to(dtype).cuda()
        norm.rms_norm_backward(*inputs, examples.rms_norm(*inputs))
    examples.softmax(examples.add_one(x.cuda()))
    if x.ndim == 2:
        examples.transpose(examples.transpose(x.cuda()).T)
torch.cuda.synchronize()
print("Every example has been launched.")
