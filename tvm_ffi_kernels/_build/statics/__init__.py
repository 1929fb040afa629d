"""Finds the variables that a late instance would have its own copy of.

Libraries share no statics, so such an instance would not see what its module writes to them.
"""

import re
from collections.abc import Callable, Sequence

from ..._runtime.demangling import demangle
from ..cache.inputs import read
from ..compilers.interface import Unit
from .objects import ObjectFile


def shared_state(
    units: Sequence[Unit], scanned_texts: Callable[[Unit], bytes], linked_files: Sequence[str]
) -> list[str]:
    """Their names, as C++ spells them. Each unit's object must be in the work folder."""
    names = set()
    for unit in units:
        file = ObjectFile(read(f"{unit.work_folder}/{unit.file}.o"))
        pending = [s.section for s in file.symbols if "tfk_declaration_" in s.name]
        reached = set(pending)
        while pending:
            more = {symbol.section for symbol in file.used_by(pending.pop())} - reached
            reached |= more
            pending += more
        words = set(scanned_texts(unit).decode(errors="replace").split())
        for symbol in file.symbols:
            is_reached = symbol.section in reached and symbol.section < len(file.sections)
            if is_reached and symbol.is_variable and file.sections[symbol.section].is_writable:
                name = demangle(symbol.name)
                if re.findall(r"\w+", name)[-1] in words and "tfk" not in name:
                    names.add(name)
    return sorted(names)
