"""The cubins and the PTX in a library, whichever compiler put them there."""

import re
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .._runtime.demangling import short_name
from .tools import NVDISASM, output_of

# A 64-bit executable for machine 190. Relocatable device code leaves its objects in the file too.
_CUBIN = re.compile(rb"\x7fELF\x02\x01.{10}\x02\x00\xbe\x00", re.DOTALL)
_PTX = re.compile(rb"\.version \d+\.\d+\s+\.target [^\0]+")
_ENTRY = re.compile(r"(?m)^(?:\.\w+ )*\.entry (\S+?)\([^{;]*\{")
_COMMENT = re.compile(r"(?m)^\t// \.(?:globl|weak)\t\S+\n")
# NVRTC defines each constant of our headers, whether or not it is used.
_OURS = re.compile(r"(?m)^\.global .*? (_ZN?\d+tfk\w+)(?: = .*)?;\n")


class Listing(NamedTuple):
    """One function's machine code."""

    symbol: str
    arch: str
    is_kernel: bool
    body: str

    def text(self) -> str:
        name = short_name(self.symbol)
        return f"// {name}, for {self.arch}\n{self.body.replace(self.symbol, name)}\n"


def cubins_in(binary: bytes) -> Iterator[bytes]:
    for match in _CUBIN.finditer(binary):
        start = match.start()
        programs, sections, *sizes = struct.unpack_from("<32xQQ6xHHHH", binary, start)
        # The two tables of headers come last.
        end = max(programs + sizes[0] * sizes[1], sections + sizes[2] * sizes[3])
        yield binary[start : start + end]


def ptx_in(binary: bytes) -> list[str]:
    return [text.decode(errors="replace").rstrip() + "\n" for text in _PTX.findall(binary)]


def with_kernels(ptx: str, is_wanted: Callable[[str], bool]) -> str:
    """Less the other kernels. Empty if none is left."""
    kept, position, count = [], 0, 0
    for entry in _ENTRY.finditer(ptx):
        if is_wanted(entry[1]):
            count += 1
        else:
            kept.append(ptx[position : entry.start()])
            position = _end_of_block(ptx, entry.end())
    ptx = _COMMENT.sub("", "".join(kept) + ptx[position:])
    code = _OURS.sub("", ptx)
    ptx = _OURS.sub(lambda line: line[0] * (line[1] in code), ptx)
    return re.sub(r"\n{3,}", "\n\n", ptx) if count else ""


def disassembled(cubin: bytes) -> Iterator[Listing]:
    head, *sections = re.split(r"(?m)^//-+ \.text\.(\S+) +-+$", output_of(NVDISASM, ["-c"], cubin))
    arch = re.search(r"\.target\s+(sm_\w+)|EF_CUDA_SM(\d+)", head)
    assert arch, head
    for symbol, text in zip(sections[::2], sections[1::2], strict=True):
        # Instructions and labels, without the directives.
        lines = re.findall(r"(?m)^(?:\s+/\*[0-9a-f]+\*/.*|[.$](?!text\.)\S+:)$", text)
        body = "\n".join(re.sub(r"^\s+(\S+)\s+", r"  \1  ", line) for line in lines)
        yield Listing(symbol, arch[1] or f"sm_{arch[2]}", "STO_CUDA_ENTRY" in text, body)


def _end_of_block(text: str, position: int) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(text, position):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return len(text)
