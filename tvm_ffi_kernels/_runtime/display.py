"""How a module looks in a notebook and a terminal: its functions, and what its kernels use."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from .._ui.tables import Table
from .demangling import demangle

if TYPE_CHECKING:
    from .._core import Function


class Resources(NamedTuple):
    """What one `__global__` function needs on one architecture. Sizes are in bytes."""

    kernel: str
    arch: str
    registers: int
    shared_memory: int  # static: a launch may add more
    stack: int
    spill_stores: int
    spill_loads: int


def module_html(name: str, functions: Sequence[Function], ptxas_report: str) -> str:
    rows = [
        (each.__name__, str(each.__signature__), runs_on(each), _summary(each))
        for each in functions
    ]
    table = Table(("Function", "Signature", "Runs on", "Description"), rows, code=(0, 1))
    kernels = _kernel_table(ptxas_report)
    caption = "Registers per thread; static shared memory, stack and spills in bytes"
    return table.html(_title(name, len(rows))) + (kernels.html(caption) if kernels.rows else "")


def module_text(name: str, functions: Sequence[Function], ptxas_report: str) -> str:
    kernels = _kernel_table(ptxas_report)
    lines = [_title(name, len(functions)), *function_lines(functions)]
    return "\n".join(lines + (["", kernels.text()] if kernels.rows else []))


def function_lines(functions: Sequence[Function]) -> list[str]:
    lines = []
    for function in functions:
        lines.append(f"  {function.__name__}{function.__signature__}")
        details = [f"on {place}" if (place := runs_on(function)) else "", _summary(function)]
        lines += [f"      {detail}" for detail in details if detail]
    return lines


def runs_on(function: Function) -> str:
    places = (
        each.device + (f" ({', '.join(each.cuda_archs)})" if each.cuda_archs else "")
        for each in function.signatures
    )
    return ", ".join(dict.fromkeys(places))


def read_ptxas_report(report: str) -> list[Resources]:
    found = []
    for section in report.split("Compiling entry function ")[1:]:
        _, symbol, _, arch, rest = section.split("'", 4)
        # The device functions that a kernel calls are reported after its "Used" line.
        own = "".join(re.split(r"(Used .*)", rest)[:2])
        units = (
            "registers",
            "bytes smem",
            "bytes stack",
            "bytes spill stores",
            "bytes spill loads",
        )
        amounts = [int(m[1]) if (m := re.search(rf"(\d+) {unit}", own)) else 0 for unit in units]
        found.append(Resources(_kernel_name(symbol), arch, *amounts))
    return sorted(found, key=lambda each: (each.kernel, len(each.arch.rstrip("af")), each.arch))


def _title(name: str, count: int) -> str:
    return f"Module {name}: {count or 'no'} function{'s' * (count != 1)}"


def _summary(function: Function) -> str:
    paragraph = (function.__doc__ or "").partition("\n\n")[0]
    printable = "".join(each if each.isprintable() else " " for each in paragraph)
    return textwrap.shorten(printable, 300, placeholder=" ...")


def _kernel_table(ptxas_report: str) -> Table:
    kernels = read_ptxas_report(ptxas_report)
    header = ("Kernel", "Arch", "Registers", "Shared", "Stack", "Spill stores", "Spill loads")
    return Table(header, [tuple(map(str, each)) for each in kernels], range(2, 7), code=(0,))


def _kernel_name(symbol: str) -> str:
    """`ns::scale<float, 4>`: the parameters' types, being spans, would fill the screen."""
    name = demangle(symbol).replace("(anonymous namespace)::", "").removeprefix("void ")
    depth = 0
    for at in reversed(range(len(name))):
        depth += (name[at] == ")") - (name[at] == "(")
        if depth == 0:
            return name[:at] if name[at] == "(" else name
    return name
