"""Trains a transformer block under jax.jit, with our RMS norm and then with one written in jax.

python examples/train_jax.py
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels.jax import op

WIDTH, HEADS, EPS = 32, 4, 1e-5


def load_rms_norm():
    suffix = ".cu" if jax.default_backend() == "gpu" else ".cc"
    names = ["rms_norm", "rms_norm_backward"]
    sources = [Path(__file__).with_name(name + suffix) for name in names]
    mod = tfk.load("norm", sources, functions=[f"{name}<float>" for name in names])
    return op(mod.rms_norm, backward=mod.rms_norm_backward)


def jax_rms_norm(x, w, eps):
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + eps) * w


def block(rms_norm, weights, x):
    qkv = rms_norm(x, weights["attention_gain"], eps=EPS) @ weights["qkv"]
    q, k, v = jnp.moveaxis(qkv.reshape(*x.shape[:2], 3, HEADS, -1), 2, 0)
    attended = jax.nn.dot_product_attention(q, k, v, is_causal=True)
    x = x + attended.reshape(x.shape) @ weights["mix"]
    hidden = jax.nn.relu(rms_norm(x, weights["mlp_gain"], eps=EPS) @ weights["up"])
    return x + hidden @ weights["down"]


def train(rms_norm, steps=30):
    """The loss at each step of learning to repeat the previous token."""
    random = np.random.default_rng(0)

    def linear(inputs, outputs):
        return np.float32(random.uniform(-1, 1, (inputs, outputs)) / inputs**0.5)

    weights = {
        "attention_gain": np.ones(WIDTH, np.float32),
        "mlp_gain": np.ones(WIDTH, np.float32),
        "qkv": linear(WIDTH, 3 * WIDTH),
        "mix": linear(WIDTH, WIDTH),
        "up": linear(WIDTH, 4 * WIDTH),
        "down": linear(4 * WIDTH, WIDTH),
    }
    x = random.standard_normal((8, 16, WIDTH), np.float32)

    def loss_of(weights, x):
        return jnp.mean((block(rms_norm, weights, x) - jnp.roll(x, 1, 1)) ** 2)

    @jax.jit
    def step(weights, x):
        loss, gradients = jax.value_and_grad(loss_of)(weights, x)
        return loss, jax.tree.map(lambda weight, slope: weight - 0.5 * slope, weights, gradients)

    losses = []
    for _ in range(steps):
        loss, weights = step(weights, x)
        losses.append(float(loss))
    return losses


if __name__ == "__main__":
    print("step      ours       jax")
    runs = train(load_rms_norm()), train(jax_rms_norm)
    for step, (ours, theirs) in enumerate(zip(*runs, strict=True)):
        print(f"{step:4} {ours:9.5f} {theirs:9.5f}")
