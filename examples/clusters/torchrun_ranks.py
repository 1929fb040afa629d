"""Ranks that compile once: torchrun --standalone --nproc-per-node 2 torchrun_ranks.py"""

from pathlib import Path

import torch
import torch.distributed as dist

import tvm_ffi_kernels as tfk


def main():
    dist.init_process_group("gloo")
    rank = dist.get_rank()

    # Ranks that share a cache all just load: one builds, and the others wait for it.
    add_one = tfk.load("add_one", Path(__file__).parents[1] / "add_one.cc", "add_one").add_one

    # Where they share none, or have no compiler, one builds and sends the module to the rest.
    sent = [None]
    if rank == 0:
        sent = [
            tfk.load_inline("tenfold", "int tenfold(int x) { return 10 * x; }", None, "tenfold")
        ]
    dist.broadcast_object_list(sent, src=0)

    total = add_one(torch.full((3,), float(sent[0].tenfold(rank))))
    dist.all_reduce(total)
    if rank == 0:
        print(total.tolist())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
