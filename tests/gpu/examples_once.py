"""Runs each example kernel on a few awkward shapes, for compute-sanitizer to watch."""

import torch

import tvm_ffi_kernels as tfk
from tests.examples.checks import ATTENTION_INSTANCES, FUNCTIONS, ROW_SHAPES, sources
from tests.helpers import EXAMPLES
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
attention = tfk.load("attention", EXAMPLES / "attention.cu", "attention").attention
lengths = torch.tensor([37, 0, 99], dtype=torch.int32).cuda()
for dtype, size in ATTENTION_INSTANCES:
    shapes = (3, 6, size), (3, 2, 37, size), (3, 2, 37, size)
    attention(*(torch.randn(shape).to(dtype).cuda() for shape in shapes), lengths)
torch.cuda.synchronize()
print("Every example has been launched.")
