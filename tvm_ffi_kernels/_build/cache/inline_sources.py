"""Inline text as files in the cache, since a debugger shows only source that is in a file.

The debug information names such a folder as the one in which the unit was compiled.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

from .entries import Cache, key_name
from .inputs import digest_of

Pieces = Sequence[tuple[str, str]]


def folder_for(cache: Cache, pieces: Pieces) -> str:
    return f"{cache.root}/sources/{key_name('inline', digest_of(pieces))}"


def write(cache: Cache, pieces: Pieces) -> None:
    """At every load, since they are pruned apart from the library."""
    folder = os.fsencode(folder_for(cache, pieces))
    for label, text in pieces:
        path = os.path.join(folder, label.encode())
        with suppress(OSError):  # the cache may be read-only
            os.makedirs(folder, exist_ok=True)
            # Not in place, as another process may be reading it.
            with open(partial := f"{cache.scratch}/{os.urandom(8).hex()}", "wb") as file:
                file.write(text.encode(errors="surrogateescape"))
            os.replace(partial, path)
