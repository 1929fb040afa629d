"""Sends a kernel to a pool of fresh processes, which need no compiler."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import tvm_ffi_kernels as tfk


def main():
    add_one = tfk.load("add_one", Path(__file__).parents[1] / "add_one.cc", "add_one").add_one
    blocks = [np.full(3, value, np.float32) for value in range(4)]
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
        for block in pool.map(add_one, blocks):
            print(block)


if __name__ == "__main__":
    main()
