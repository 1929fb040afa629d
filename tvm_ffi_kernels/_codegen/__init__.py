"""Turns the declarations in a user's sources into the code that exports them.

`scan` reads one preprocessed unit into plain data, and `export_code` weighs the scans of all
units together. The stages, each importing only earlier ones:

    text           the user's part of the preprocessor's output
    outline        its namespace-scope statements, with bodies skipped
    declarations   the few that matter, through `parsing` (tree-sitter), `comments` and `defaults`
    std_headers    the standard headers that the text uses and does not include
    torch          the same for torch's headers, and the functions that PYBIND11_MODULE defines
    scanning       all of the above for one unit, as `records`
    bindings       which declarations are of one function
    templates      the patterns of open templates, and the instances built from them
    kernels        the launchers of bare kernels, and a source's two sides for NVRTC
    macro_exports  what to say of the functions that the source exports itself
    offers         which functions a notebook cell exports
    resolve        which functions each entry of `functions` means
    emit           the C++

Python only finds names and copies text. Whatever needs types or values (which overload, whether
two declarations are one function, what a default is) is left to the compiler.

A cached load needs `export_name` alone, so the stages are imported on first use.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from .exports import EVERY_FUNCTION, Omission, Requested, docstrings, export_name

if TYPE_CHECKING:
    from .._runtime.exports import Instance
    from .bindings import Binding
    from .records import Scan

__all__ = [
    "EVERY_FUNCTION",
    "Omission",
    "Requested",
    "Scan",
    "SplitCode",
    "export_code",
    "export_name",
    "import_stages",
    "offered",
    "scan",
    "split_code",
]


def scan(
    preprocessed: bytes,
    exports: Sequence[Requested],
    inline_texts: Mapping[str, str],
    *,
    is_c: bool = False,
) -> Scan:
    """Reads a unit's `-E` output. Bad source is no error here: the compiler reports it.

    `inline_texts` has each source that is no file, by the name that its `#line` gives it.
    """
    from .scanning import scan_unit

    return scan_unit(preprocessed, exports, inline_texts, is_c)


def import_stages(exports: Sequence[Requested]) -> None:
    """Does the imports that a real scan would, by scanning one line."""
    exports = [("f", None)] if exports else []
    export_code([scan(b"/// f\nvoid f(int x) {}\n", exports, {})], ["f"], exports)


def export_code(
    scans: Sequence[Scan],
    labels: Sequence[str],
    exports: Sequence[Requested] | None,
    instances: Sequence[Instance] = (),
) -> list[str]:
    """The C++ to append to each unit; `labels` name the units in errors.

    With None for `exports`, it is for the `instances` alone.
    """
    from .emit import docstring_code, unit_code

    if not all(unit["well_formed"] for unit in scans):
        # The build is bound to fail, and code after an unclosed bracket would hide the reason.
        return [""] * len(scans)
    bindings = _bindings(scans, labels, exports, instances)
    return [
        unit_code(
            [b for b in bindings if b.unit == unit], scans[unit], label, labels[:unit].count(label)
        )
        + docstring_code(scans[unit]["macro_exports"], docstrings(exports or ()))
        + _torch_entries(scans[unit], label)
        for unit, label in enumerate(labels)
    ]


def _torch_entries(scan: Scan, label: str) -> str:
    if not scan["definitions"]:
        return ""
    from .torch import entry_code

    return entry_code(scan["definitions"], label)


class SplitCode(NamedTuple):
    """A unit's export code, where NVRTC compiles its kernels."""

    host: str
    device: str
    names: list[list[str]]  # by position, `emit.name_expressions`; none unless it is a kernel


def split_code(
    scans: Sequence[Scan],
    labels: Sequence[str],
    exports: Sequence[Requested] | None,
    instances: Sequence[Instance],
    unit: int,
) -> SplitCode | None:
    """None if it is a module's unit, and exports no kernel."""
    from .emit import name_expressions, unit_code

    if not all(each["well_formed"] for each in scans):
        return SplitCode("", "", [])
    own = [each for each in _bindings(scans, labels, exports, instances) if each.unit == unit]
    if exports is not None and not any(each.is_kernel for each in own):
        return None
    own = [each._replace(position=position) for position, each in enumerate(own)]
    # The library holds a digest of the device code, and the launcher must outlive an edit to it.
    scan: Scan = {**scans[unit], "checksum": 0}
    kernels = [each for each in own if each.is_kernel and not each.is_pattern]
    label, namesakes = labels[unit], len(labels)
    host = unit_code([b._replace(side="host") for b in own], scan, label, namesakes)
    device = unit_code([b._replace(side="device") for b in kernels], scan, label, namesakes)
    return SplitCode(host, device, [name_expressions(b) if b in kernels else [] for b in own])


def _bindings(
    scans: Sequence[Scan],
    labels: Sequence[str],
    exports: Sequence[Requested] | None,
    instances: Sequence[Instance],
) -> list[Binding]:
    from .resolve import resolve
    from .templates.instances import bind_instance

    bindings = [] if exports is None else resolve(scans, labels, exports)
    return bindings + [bind_instance(each, index, scans) for index, each in enumerate(instances)]


def offered(
    scans: Sequence[Scan], labels: Sequence[str], exports: Sequence[Requested]
) -> dict[str, Omission]:
    """For each function that EVERY_FUNCTION stands for, why the library would lack it."""
    from .offers import offers

    return offers(scans, labels, exports)[1]
