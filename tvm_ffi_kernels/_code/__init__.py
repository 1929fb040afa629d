"""`tfk.code`: what the compilers made of a function or a module.

view        the result, which works each part out when it is first read
libraries   the loaded libraries behind a function, and what is known of each
host        their CPU code, through objdump, and what each function reaches
device      their cubins and PTX, and their machine code
tools       the disassemblers
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .view import Code


def code(fn_or_module: object) -> Code:
    """The generated code of a function, an operator or a module. It needs no GPU.

    The result has `ptx`, `sass` and `assembly` as text, and `kernels`: for each CUDA kernel and
    architecture, its `name`, `arch`, `registers`, `shared_bytes`, `stack_bytes`, `spill_stores`
    and `spill_loads`. Of a template, it has the instances that are built so far.
    """
    from .libraries import parts_of
    from .view import Code

    return Code(*parts_of(fn_or_module))
