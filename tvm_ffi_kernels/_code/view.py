"""What `tfk.code` gives."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from .._errors import BuildError
from .._runtime.demangling import demangle
from .._runtime.kernels import Kernel, in_order, read_report
from . import device
from .host import HostCode, Symbol
from .libraries import Part

_NOT_KEPT = "{} of {} cannot be read; leave out -dlto, and any flag that compresses device code"


class Code:
    """Each attribute is worked out when it is first read, and is empty if there is no such code."""

    def __init__(self, name: str, parts: Sequence[Part], is_whole: bool) -> None:
        self._name = name
        self._parts = parts
        self._is_whole = is_whole
        self._hosts: dict[Part, tuple[HostCode, list[Symbol]]] = {}

    def __repr__(self) -> str:
        return f"<code of {self._name}: see its kernels, ptx, sass and assembly>"

    @cached_property
    def kernels(self) -> tuple[Kernel, ...]:
        """What each CUDA kernel uses, on each architecture."""
        found = []
        for part, is_wanted in self._device_parts():
            reported = read_report(part.report())
            if not reported and any(b".text." in each for each in device.cubins_in(part.binary)):
                raise BuildError(_NOT_KEPT.format("ptxas's report", self._name))
            found += [(symbol, kernel) for symbol, kernel in reported if is_wanted(symbol)]
        return in_order(found)

    @cached_property
    def ptx(self) -> str:
        """A PTX module for each CUDA source, late instance and architecture."""
        texts = []
        for part, is_wanted in self._device_parts():
            found = device.ptx_in(part.binary)
            if len(found) < max(1, len([*device.cubins_in(part.binary)])):
                found = device.ptx_in(_content(part, "readable PTX"))
            if not found:
                raise BuildError(_NOT_KEPT.format("the PTX", self._name))
            texts += [device.with_kernels(text, is_wanted) for text in found]
        return "\n".join(filter(None, texts))

    @cached_property
    def sass(self) -> str:
        """The machine code of each kernel and architecture."""
        texts = []
        for part, is_wanted in self._device_parts():
            cubins = [*device.cubins_in(part.binary)]
            for cubin in cubins or device.cubins_in(_content(part, "uncompressed machine code")):
                listings = list(device.disassembled(cubin))
                shown = [each for each in listings if each.is_kernel and is_wanted(each.symbol)]
                for caller in shown:  # It grows.
                    called = (e for e in listings if not e.is_kernel and e.symbol in caller.body)
                    shown += [each for each in called if each not in shown]
                texts += [each.text() for each in shown]
        return "\n".join(sorted(texts))

    @cached_property
    def assembly(self) -> str:
        """The CPU's code for each function, followed by what that calls in its library."""
        hosts = map(self._host, self._parts)
        return "\n".join(host.text(s) for host, reached in hosts for s in reached if s.is_code)

    def _host(self, part: Part) -> tuple[HostCode, list[Symbol]]:
        if part not in self._hosts:
            entries, host = part.entries, HostCode(part.binary, part.module.__name__)
            roots = [host.named(f"__tvm_ffi_{name}") for name in part.by_hand]
            for entry in entries:
                own = host.at(entry.address)
                roots.append(own if own and own.is_code else host.at(entry.invoker))
            reached = (each for root in roots if root for each in host.reached(root))
            self._hosts[part] = host, list(dict.fromkeys(reached))
        return self._hosts[part]

    def _device_parts(self) -> Iterator[tuple[Part, Callable[[str], bool]]]:
        """Each with a test of a kernel's symbol. A late library has more than its instance."""
        for part in self._parts:
            if part.is_by_nvcc or part.is_by_nvrtc:
                is_all = self._is_whole and part is self._parts[0]
                yield part, bool if is_all else self._launched_by(part)

    def _launched_by(self, part: Part) -> Callable[[str], bool]:
        if not part.is_by_nvcc:
            symbols = {entry.kernel for entry in part.entries if entry.kernel}
        else:
            # A kernel has a host function of its name, which calls a stub that has its symbol.
            symbols = {each.name for each in self._host(part)[1]}
            for name in list(symbols):
                if stub := re.search(r"(\d+)(__device_stub__)", name):
                    symbols.add("_" + name[stub.end() : stub.start(2) + int(stub[1])])
        # Demangled, since nvcc names an anonymous namespace anew in each build.
        names = set(map(demangle, symbols))
        return lambda symbol: demangle(symbol) in names


def _content(part: Part, wanted: str) -> bytes:
    with open(part.with_ptx(wanted).path, "rb") as file:
        return file.read()
