"""The names under which the frameworks know kernels.

Their caches and exported programs hold a name, and look it up when they run. So that none can
reach stale code, a name means one thing for the life of a process; and so that they can be used
by another process, the same build gets the same name there.
"""

import hashlib
import re
from collections.abc import Hashable
from functools import cache
from itertools import count
from types import CodeType

from .._runtime.module import Module
from .kernel import Kernel

# Goes up when the graph that an operator leaves in a compiler's cache changes.
_FORMAT = 1


class Names:
    def __init__(self) -> None:
        self._meanings: dict[str, Hashable] = {}

    def claim(self, kernel: Kernel, details: object, meaning: Hashable) -> str:
        """`details` is what else shapes a graph; `meaning` tells apart what they cannot."""
        digest = hashlib.sha256(repr((_FORMAT, fingerprint(kernel), details)).encode())
        stem = f"{re.sub('[^A-Za-z0-9]+', '_', kernel.name).strip('_')}_{digest.hexdigest()[:12]}"
        names = (f"{stem}_{i}" if i else stem for i in count())
        return next(name for name in names if self._meanings.setdefault(name, meaning) == meaning)


def fingerprint(kernel: Kernel) -> str:
    content = _content(kernel.function._module)
    return repr((content, kernel.name, kernel.parameters, kernel.signatures))


def code_fingerprint(value: object) -> object:
    """A Python function's own instructions, wherever it is written; nothing that it refers to."""
    code = getattr(value, "__code__", value)
    if isinstance(code, CodeType):
        return code.co_code, code.co_names, code.co_varnames, [*map(_constant, code.co_consts)]
    return getattr(value, "__qualname__", None)


def _constant(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(map(repr, value))  # Its order changes from process to process.
    return code_fingerprint(value) if isinstance(value, CodeType) else value


@cache
def _content(module: Module) -> str | None:
    try:
        with open(module.__file__, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return None  # A loaded library outlives its file, as when the cache is cleared.
