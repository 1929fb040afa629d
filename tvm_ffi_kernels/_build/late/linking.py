"""What a build finds out for template instances that are built after their module."""

from collections.abc import Mapping, Sequence

from ..._codegen.records import Scan
from ..cache.inputs import read
from ..compilers.interface import Unit
from .statics import shared_state
from .statics.objects import ObjectFile


def own_copies(scans: Mapping[Unit, Scan], linked_files: Sequence[str]) -> str | None:
    """Why a late library may not be used, if it would have its own copy of a variable."""
    binaries = [path for path in linked_files if path.endswith((".o", ".a"))]
    names = shared_state(list(scans), lambda unit: scans[unit]["identifiers"], binaries)
    return refusal_of(names) if names else None


def refusal_of(names: Sequence[str]) -> str:
    return (
        f"it uses {', '.join(names)}, and would have a copy of its own that the module's other "
        "functions do not see; list this instance in `functions`, or make that a constant"
    )


def linking_symbols(unit: Unit, is_late: bool) -> list[str] | None:
    """What a module's unit defines for others, or what a late one would take from others.

    None if its object does not say, as with link-time optimisation or relocatable device code.
    """
    content = read(f"{unit.work_folder}/{unit.file}.o")
    file = ObjectFile(content, unit.source.label)
    if not file.is_readable or b"__cudaRegisterLinkedBinary" in content:
        return None
    shared = (symbol for symbol in file.symbols if not symbol.is_local)
    return sorted(s.name for s in shared if (s.is_weak or not s.section) == is_late)
