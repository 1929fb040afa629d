"""Reads what each kernel, device function and device variable refers to, from an object's PTX.

A cubin would not do: its code finds a `__constant__` variable by an offset, with no relocation.
"""

import re
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .objects import ObjectFile

_FATBIN, _PTX = b"\x50\xed\x55\xba", 1
_LINKAGE = r"\n(?:\.(?:visible|weak|common|(extern))\s+)?"
_VARIABLE = _LINKAGE + r"\.(global|const)\s[^=;\[]*?([\w$]+)\s*(?:\[\d*\]\s*)*(=[^;]*)?;"
_FUNCTION = _LINKAGE + r"\.(entry|func)\s+(?:\.attribute\S+\s+)?(?:\([^)]*\)\s*)?([\w$]+)"
_DEBUG_DATA = r"\n\s*\.section\s+\.debug"
_NOT_CODE = r'//.*|"[^"\n]*"'
_ADDRESSING = r"\n\s*(mov|add|ld\.global\.nc)\.\S+\s+(%\w+|\{.*?\}),([^;]*);"
_NAME = r"(?<![\w$.%])[A-Za-z_$][\w$]*"


class Definition(NamedTuple):
    kind: str  # "entry", "func", "global" or "const"
    text: str  # its body or its initialiser, for every architecture

    @property
    def is_variable(self) -> bool:
        return self.kind in ("global", "const")

    def names(self) -> set[str]:
        return set(re.findall(_NAME, self.text))


class DeviceCode(NamedTuple):
    defined: dict[str, Definition]
    external: set[str]
    is_readable: bool  # false if it has only cubins, or its PTX is compressed

    def is_read_only(self, variable: str) -> bool:
        """PTX has no mark for `const`, but nvcc reads such data through the read-only cache."""
        for text in (each.text for each in self.defined.values() if variable in each.text):
            addresses = {variable}
            for operation, result, operands in re.findall(_ADDRESSING, text):
                if addresses.intersection(re.findall(r"[\w$%]+", operands)):
                    if operation == "ld.global.nc":
                        return True
                    addresses.add(result)
        return False


def device_code(file: ObjectFile) -> DeviceCode:
    fatbins = [s for s in file.sections if s.name in (".nv_fatbin", "__nv_relfatbin")]
    modules = [text for each in fatbins for text in _plain_ptx(file.content(each))]
    return read_ptx(modules)._replace(is_readable=bool(modules or not fatbins))


def read_ptx(modules: Iterable[str]) -> DeviceCode:
    code = DeviceCode({}, set(), True)
    for module in modules:
        text = re.sub(_NOT_CODE, "", re.split(_DEBUG_DATA, module, maxsplit=1)[0])
        for extern, kind, name, value in re.findall(_VARIABLE, text):
            _add(code, name, extern, Definition(kind, value))
        parts = re.split(_FUNCTION, re.sub(_VARIABLE, "", text))
        for at in range(1, len(parts), 4):
            extern, kind, name, body = parts[at : at + 4]
            _add(code, name, extern, Definition(kind, body))
    return code


def _plain_ptx(fatbins: bytes) -> Iterator[str]:
    end = 0
    while (start := fatbins.find(_FATBIN, end)) >= 0:
        header, size = struct.unpack_from("<6xHQ", fatbins, start)
        at, end = start + header, start + header + size
        while at < end:
            kind, header, size, compressed_size = struct.unpack_from("<H2xIQI", fatbins, at)
            at += header + size
            if kind == _PTX and not compressed_size:
                yield fatbins[at - size : at].decode("latin-1")


def _add(code: DeviceCode, name: str, extern: str | None, definition: Definition) -> None:
    if extern:
        code.external.add(name)
    else:
        earlier = code.defined[name].text if name in code.defined else ""
        code.defined[name] = definition._replace(text=earlier + definition.text)
