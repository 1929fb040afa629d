"""Finds a spec's library in the cache."""

import os
from typing import NamedTuple

from .cache.entries import Cache, Entry, key_name
from .compilers import intermediates
from .request import Request
from .target import Target


class Miss(NamedTuple):
    reason: str
    doubted: Entry | None = None  # would serve if the preprocessor's output is still the same
    has_entry: bool = True  # for these sources and options


def may_compile() -> bool:
    return os.environ.get("TFK_NO_JIT", "").lower() in ("", "0", "false", "no", "off")


def look_up(cache: Cache, request: Request) -> Entry | Miss:
    entries = cache.entries("libraries", key_name(request.spec.name, request.key))
    if request.missing:
        entries = iter(sorted(entries, key=lambda entry: -entry.record["created"]))
    reasons, doubted = [], None
    for entry in entries:
        reason = _difference(entry, request)
        doubts = [] if reason else request.doubts(entry.record["inputs"], request.roots)
        if reason is None and all(search["preprocessed"] for search, _ in doubts):
            is_safe_from_pruning = cache.locks().share(os.path.basename(entry.path)[: -len(".so")])
            if not (is_safe_from_pruning and entry.is_intact()):
                reason = "its file is damaged or missing"
            elif doubts:
                doubted = doubted or entry
            else:
                entry.note_use()
                return entry
        reasons.append(reason or doubts[0][1])
    if reasons:
        return Miss(f"there is an entry for these sources, but {reasons[0]}", doubted)
    labels = ", ".join(source.label for source in request.spec.sources)
    return Miss(f"no entry was built from this text of {labels} with these options", None, False)


def _difference(entry: Entry, request: Request) -> str | None:
    record = entry.record
    if reason := request.target.difference(Target(*record["target"])):
        return reason
    if not request.missing and record["compiler"] != request.identity:
        return f"it was built by {' '.join(record['compiler'])}, not {' '.join(request.identity)}"
    if reason := request.difference(record["inputs"], request.roots):
        return reason
    kept = intermediates.destination(request.spec)
    if kept and not request.missing and may_compile() and kept.lacks(record["digest"]):
        return f"its intermediate files are not in {kept.folder}"
    return None
