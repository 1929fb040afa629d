"""A project that finds its headers and libraries in every way we know, and random edits to it.

Nothing here says what a build should give. An empty cache is the judge of that.
"""

import os
import shutil
import tempfile
from unittest.mock import patch

from tests.helpers.files import write
from tests.helpers.processes import run
from tests.helpers.projects import compile_c, returning, value_of

ASKING = """
#define NAME "by_macro.h"
#define HAS(header) __has_include(header)
#define QUOTED(text) #text
#define IN_SUB(stem) QUOTED(sub/stem.h)
#include "plain.h"
#if __has_include(NAME)
#include NAME
#endif
#if HAS(<wrapped.h>)
#include <wrapped.h>
#endif
#if __has_include(IN_SUB(pasted))
#include IN_SUB(pasted)
#endif
#if __has_include(<only_asked.h>)
+ 7000
#endif
"""
SOURCE = returning(f"FLAG + dep()\n{ASKING}", before="int dep(void);")
HEADERS = ["plain.h", "by_macro.h", "wrapped.h", "sub/pasted.h", "only_asked.h"]
HEADER_FOLDERS = ["src", "first", "second", "cpath"]
LIBRARY_FOLDERS = ["lib", "from_options", "library_path"]


class EditedProject:
    def __init__(self, folder, chance):
        self.folder, self.chance = folder, chance
        write(folder / "src/m.c", SOURCE)
        write(folder / "last/plain.h", "+ 1")
        write(folder / "compile.rsp", "-DFLAG=0")
        write(folder / "link.rsp", f"-L{folder}/from_options -ldep")
        for value in (10_000, 20_000, 30_000):
            member = compile_c(f"int dep(void) {{ return {value}; }}", folder / "dep.o", "-c")
            run("ar", "rcs", folder / f"{value}.a", member)
        self._place("last/libdep.a", self._archive(), shutil.copy)

    def edit(self):
        """Gives the kind of edit that it made."""
        edits = [self.header, self.linked_header, self.library, self.options, self.removal]
        (edit,) = self.chance.choices(edits, [4, 1, 3, 1, 3])
        edit()
        return edit.__name__

    def header(self):
        text = f"+ {self.chance.randrange(100, 999)}\n"
        name = self.chance.choice(HEADERS)
        text += f"#if __has_include_next(<{name}>)\n+ 1\n#endif" * self.chance.randrange(2)
        self._place(f"{self.chance.choice(HEADER_FOLDERS)}/{name}", text, lambda t, p: write(p, t))

    def linked_header(self):
        target = write(self.folder / f"target{self.chance.randrange(2)}", self._term())
        name = f"{self.chance.choice(HEADER_FOLDERS)}/{self.chance.choice(HEADERS)}"
        self._place(name, target, os.symlink)

    def library(self):
        name = self.chance.choice(["libdep.a", "libdep.so"])
        place = f"{self.chance.choice(LIBRARY_FOLDERS)}/{name}"
        if name.endswith(".so"):
            self._place(place, f"INPUT({self._archive()})", lambda t, p: write(p, t))
        else:
            self._place(place, self._archive(), self.chance.choice([shutil.copy, os.symlink]))

    def options(self):
        write(self.folder / "compile.rsp", f"-DFLAG={self.chance.randrange(3)}00000")

    def removal(self):
        folders = (self.folder / name for name in (*HEADER_FOLDERS, *LIBRARY_FOLDERS))
        files = sorted(p for f in folders for p in f.rglob("*.*") if p.name != "m.c")
        if files:
            self.chance.choice(files).unlink()

    def value(self, **options):
        folder = self.folder
        variables = {
            "CPATH": f"{folder}/cpath:{folder}/last",
            "LIBRARY_PATH": f"{folder}/library_path:{folder}/last",
        }
        with patch.dict(os.environ, variables):
            return value_of(
                folder / "src/m.c",
                extra_include_paths=[folder / "first", folder / "second"],
                extra_cflags=[f"@{folder}/compile.rsp"],
                extra_ldflags=[f"-L{folder}/lib", f"@{folder}/link.rsp"],
                **options,
            )

    def fresh_value(self):
        with tempfile.TemporaryDirectory() as empty:
            return self.value(build_directory=empty)

    def _term(self):
        return f"+ {self.chance.randrange(10, 99)}"

    def _archive(self):
        return self.folder / f"{self.chance.randrange(1, 4)}0000.a"

    def _place(self, name, content, make):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        make(content, path)
