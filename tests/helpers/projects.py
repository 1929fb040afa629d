"""Tiny projects, and a compiler that tells us what it was asked to do.

Most tests build plain C and call it through ctypes: that takes a tenth of a second.
"""

import ctypes
import shlex
import shutil

from tests.helpers.files import rewrite_in_secret, write, write_program
from tests.helpers.processes import run, wait_until

VISIBLE = '__attribute__((visibility("default")))'
GXX = shutil.which("g++")


def returning(expression, name="value", before=""):
    """A function that C and C++ compile alike."""
    return (
        f'{before}\n#ifdef __cplusplus\nextern "C"\n#endif\n'
        f"{VISIBLE} int {name}(void) {{ return {expression}; }}\n"
    )


def call(library, name="value"):
    return getattr(ctypes.CDLL(str(library)), name)()


def value_of(sources, **options):
    import tvm_ffi_kernels as tfk  # Not sooner: tests/under_apache must run without it.

    return call(tfk.build("m", sources, **options))


class Project:
    """A source that returns what its header defines."""

    def __init__(self, folder, value=1):
        self.folder = folder
        self.header = write(folder / "value.h", f"#define VALUE {value}\n")
        self.source = write(folder / "m.c", returning("VALUE", before='#include "value.h"'))
        self.script = (
            "import ctypes, tvm_ffi_kernels as tfk\n"
            f"print(ctypes.CDLL(tfk.build('m', {str(self.source)!a})).value())\n"
        )

    def set(self, value):
        rewrite_in_secret(self.header, f"#define VALUE {value}\n")

    def value(self, **options):
        return value_of(self.source, **options)


class Spy:
    """g++ behind a script that logs each stage and can run a shell command round it."""

    def __init__(self, folder):
        self.folder = folder
        self.path = write_program(
            folder / "spy",
            f"cd_={shlex.quote(str(folder))}\n"
            'case " $* " in *" -E "*) stage=read;; *" -c "*) stage=compile;; *) stage=link;; esac\n'
            'echo $stage >> "$cd_/stages"; printf "%s\\n" "$@" >> "$cd_/arguments"\n'
            'if [ -f "$cd_/before_$stage" ]; then . "$cd_/before_$stage"; fi\n'
            f'{GXX} "$@" || exit\n'
            'if [ -f "$cd_/after_$stage" ]; then . "$cd_/after_$stage"; fi',
        )

    def hook(self, when, script, once=True):
        path = self.folder / when
        write(path, (f"rm {shlex.quote(str(path))}\n" if once else "") + script + "\n")

    def take(self, log="stages"):
        """What was logged since the last call."""
        path = self.folder / log
        lines = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return lines

    def hold(self, when):
        """Makes a stage stop once, until `release`. `held` waits for that."""
        self.hook(when, 'echo $$ > "$cd_/pid.new"; mv "$cd_/pid.new" "$cd_/pid"\n' + self.WAIT)

    WAIT = 'while [ -d "$cd_" ] && [ ! -f "$cd_/go" ]; do sleep 0.05; done'

    def held(self):
        wait_until((self.folder / "pid").exists)
        return int((self.folder / "pid").read_text())

    def release(self):
        (self.folder / "go").touch()


def compile_c(source, output, *flags):
    """Give "-shared" for a library, or "-c" for an object file."""
    output.parent.mkdir(parents=True, exist_ok=True)
    run("cc", "-fPIC", "-xc", "-", "-xnone", *flags, "-o", output, input=source)
    return output


def dynamic_section(library):
    return run("readelf", "-d", library)
