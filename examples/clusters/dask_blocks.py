"""Maps a kernel over the blocks of a Dask array: python dask_blocks.py [scheduler's address].

With no address it starts two workers on this machine. Needs "dask[array,distributed]".
"""

import sys
from pathlib import Path

import dask.array as da
from distributed import Client

import tvm_ffi_kernels as tfk


def connect():
    if len(sys.argv) > 1:
        return Client(sys.argv[1])
    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main():
    add_one = tfk.load("add_one", Path(__file__).parents[1] / "add_one.cc", "add_one").add_one
    x = da.arange(1000, chunks=125, dtype="float32")
    with connect():
        print(x.map_blocks(add_one, dtype=x.dtype).sum().compute())


if __name__ == "__main__":
    main()
