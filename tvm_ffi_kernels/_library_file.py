"""What must be known of a library's file before the system's loader sees it."""

from __future__ import annotations

import mmap
import os
import struct

# Each file that has been opened under a path, in order.
_opened: dict[str, list[tuple[int, int]]] = {}


def name_to_open(path: str) -> bytes:
    """The name by which `dlopen` gets this file as it is now. Raises OSError for an unfit one.

    The loader would crash on a truncated file, and would run a stranger's constructors.
    """
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        header = file.read(64)
        if len(header) < 64 or not header.startswith(b"\x7fELF\x02\x01"):
            raise OSError("it is not a 64-bit ELF shared library")
        sections_at, section_size, sections = struct.unpack_from("<Q10xHH", header, 40)
        if sections_at + section_size * sections > status.st_size:
            raise OSError("it is truncated; build or install it again")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content.find(b"__tfk_library\0") < 0:
                raise OSError("it was not built with the headers of tvm_ffi_kernels")

    # Given a name that it has seen, dlopen returns the old library, though the file is another.
    identity = (status.st_dev, status.st_ino)
    earlier = _opened.setdefault(path, [])
    if identity not in earlier:
        earlier.append(identity)
    folder, name = os.path.split(path)
    return os.fsencode(os.path.join(folder, *["."] * earlier.index(identity), name))
