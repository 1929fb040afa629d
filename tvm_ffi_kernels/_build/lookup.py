"""Finds a spec's library in the cache."""

import os

from .cache.entries import Cache, Entry, key_name
from .request import Request
from .target import Target


def look_up(cache: Cache, request: Request) -> Entry | str:
    """The entry, or why there is none."""
    entries = cache.entries("libraries", key_name(request.spec.name, request.key))
    if request.missing:
        entries = iter(sorted(entries, key=lambda entry: -entry.record["created"]))
    first_reason = None
    for entry in entries:
        reason = _difference(entry, request)
        if reason is None:
            is_safe_from_pruning = cache.locks().share(os.path.basename(entry.path)[: -len(".so")])
            if is_safe_from_pruning and entry.is_intact():
                entry.note_use()
                return entry
            reason = "its file is damaged or missing"
        first_reason = first_reason or f"there is an entry for these sources, but {reason}"
    labels = ", ".join(source.label for source in request.spec.sources)
    return first_reason or f"no entry was built from this text of {labels} with these options"


def _difference(entry: Entry, request: Request) -> str | None:
    record = entry.record
    if reason := request.target.difference(Target(*record["target"])):
        return reason
    if not request.missing and record["compiler"] != request.identity:
        return f"it was built by {' '.join(record['compiler'])}, not {' '.join(request.identity)}"
    return request.difference(record["inputs"], request.roots)
