from pathlib import Path

import numpy as np

import tvm_ffi_kernels as tfk

KERNELS = Path(__file__).with_name("kernels.cc")
PACES = {"pace": [2, 0, 1]}
STEPS = {"STEP": [1, 4, 8]}


def load():
    return tfk.load("tuned", KERNELS, "*")


def ramp(n, dtype=np.float32):
    return np.arange(1, n + 1, dtype=dtype)


def doubled(x):
    return 2 * x
