"""Trains a transformer block under torch.compile, with our RMS norm and then with torch's.

python examples/train_torch.py [cpu|cuda]
"""

import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels.torch import op

WIDTH, HEADS, EPS = 32, 4, 1e-5


def load_rms_norm(device):
    suffix = ".cu" if device == "cuda" else ".cc"
    names = ["rms_norm", "rms_norm_backward"]
    sources = [Path(__file__).with_name(name + suffix) for name in names]
    mod = tfk.load("norm", sources, functions=[f"{name}<float>" for name in names])
    return op(mod.rms_norm, backward=mod.rms_norm_backward)


def torch_rms_norm(x, w, eps):
    return F.rms_norm(x, w.shape, w, eps)


class Block(nn.Module):
    def __init__(self, rms_norm):
        super().__init__()
        self.rms_norm = rms_norm
        self.attention_gain = nn.Parameter(torch.ones(WIDTH))
        self.mlp_gain = nn.Parameter(torch.ones(WIDTH))
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.mix = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, x):
        qkv = self.qkv(self.rms_norm(x, self.attention_gain, eps=EPS))
        q, k, v = qkv.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.down(F.relu(self.up(self.rms_norm(x, self.mlp_gain, eps=EPS))))


def train(rms_norm, device, steps=30, compiled=True):
    """The loss at each step of learning to repeat the previous token."""
    torch.manual_seed(0)
    block = Block(rms_norm).to(device)
    x = torch.randn(8, 16, WIDTH).to(device)
    model = torch.compile(block, fullgraph=True) if compiled else block
    optimizer = torch.optim.SGD(block.parameters(), lr=0.5)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = F.mse_loss(model(x), x.roll(1, 1))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
    runs = train(load_rms_norm(device), device), train(torch_rms_norm, device)
    print("step      ours     torch")
    for step, (ours, theirs) in enumerate(zip(*runs, strict=True)):
        print(f"{step:4} {ours:9.5f} {theirs:9.5f}")
