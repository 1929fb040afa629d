"""Writing files, and reading archives."""

import os
import zipfile


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def write_all(folder, files):
    for name, text in files.items():
        write(folder / name, text)
    return folder


def write_program(path, script):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


def rewrite_in_secret(path, text):
    """Changes the content, and neither the size nor the mtime."""
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def names_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return sorted(name for name in archive.namelist() if not name.endswith("/"))
