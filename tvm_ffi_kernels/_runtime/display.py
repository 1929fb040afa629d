"""How a module looks in a notebook and a terminal: its functions, and what its kernels use."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._ui.tables import Table
from .kernels import in_order, read_report

if TYPE_CHECKING:
    from .._core import Function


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


def _title(name: str, count: int) -> str:
    return f"Module {name}: {count or 'no'} function{'s' * (count != 1)}"


def _summary(function: Function) -> str:
    paragraph = (function.__doc__ or "").partition("\n\n")[0]
    printable = "".join(each if each.isprintable() else " " for each in paragraph)
    return textwrap.shorten(printable, 300, placeholder=" ...")


def _kernel_table(ptxas_report: str) -> Table:
    kernels = in_order(read_report(ptxas_report))
    header = ("Kernel", "Arch", "Registers", "Shared", "Stack", "Spill stores", "Spill loads")
    return Table(header, [tuple(map(str, each)) for each in kernels], range(2, 7), code=(0,))
