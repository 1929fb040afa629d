"""The names that release 0.1.0 gave to operators, which programs exported by it still hold.

That release hashed the library's file and the `repr` of its parameters, so neither `Argument` nor
`Signature` may change its fields. It told copies apart by a suffix: `_1`, `_2`.
"""

import hashlib
from functools import cache
from pathlib import Path

from .._runtime.library_file import Elf
from .._runtime.module import Module
from .backward import Backward
from .kernel import Kernel
from .naming import checksum_of, code_fingerprint, digest_name


def in_jax(kernel: Kernel) -> str | None:
    """None if the file no longer holds the code that is loaded."""
    return _name(kernel, None)


def in_torch(kernel: Kernel, backward: Backward | None, batched: bool) -> str | None:
    """None if a file no longer holds the code that is loaded."""
    if backward and backward.kernel:
        fingerprint = _fingerprint(backward.kernel)
        return fingerprint and _name(kernel, (fingerprint, batched))
    return _name(kernel, (backward and code_fingerprint(backward.function), batched))


def _name(kernel: Kernel, details: object) -> str | None:
    fingerprint = _fingerprint(kernel)
    return fingerprint and digest_name(kernel, (1, fingerprint, details))


def _fingerprint(kernel: Kernel) -> str | None:
    if kernel.tuner or (kernel.template and (kernel.template.is_open or kernel.template.fixed)):
        return None  # That release had none of these.
    digest = _file_digest(kernel.function._module)
    return digest and repr((digest, kernel.name, kernel.parameters, kernel.signatures))


@cache
def _file_digest(module: Module) -> str | None:
    try:
        content = Path(module.__file__).read_bytes()
        is_loaded = Elf(content).checksum() == checksum_of(module)
    except OSError:
        return None
    return hashlib.sha256(content).hexdigest() if is_loaded else None
