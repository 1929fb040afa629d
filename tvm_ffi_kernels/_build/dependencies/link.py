"""The inputs of the link."""

from contextlib import suppress

from ..._package import SUPPORT_ARCHIVE
from ..cache.inputs import (
    Inputs,
    Section,
    no_inputs,
)
from ..compilers.interface import Runtime
from ..compilers.linker import read_trace, run_path
from ..flags import is_shared_library, paths_in
from .watch import Watch


def linked(watch: Watch, output: str, runtime: Runtime) -> Inputs:
    request, inputs = watch.request, no_inputs()
    flags, roots = [*request.spec.ldflags, *watch.outside], request.roots
    named = watch.option_files(flags)
    trace = read_trace(output, paths_in(flags)[0])

    def section(path: str) -> Section:
        is_own = roots.name_of(path) in roots.user or path in named
        return inputs["own" if is_own else "toolchain"]

    texts = []
    for path in dict.fromkeys([*named, *trace.found]):
        is_own = section(path) is inputs["own"]
        if path == SUPPORT_ARCHIVE:  # its content is in the key
            watch.steady(path, is_installed=True, program=False)
        elif is_shared_library(path) and _is_elf(path):
            watch.add_programs(inputs["toolchain"], [path])
            if is_own:
                inputs["own"]["fixed"][path] = path
        else:
            watch.add_file(section(path), path, is_installed=not is_own)
            texts += [watch.text(path, 1 << 20)] if is_own else []
    for path in trace.absent:
        section(path)["absent"].append(path)
    for folder in run_path(request.spec, runtime):
        is_own = folder not in runtime.library_folders
        inputs["own" if is_own else "toolchain"]["fixed"][folder] = folder
    scripts = [text for text in texts if not text.startswith((b"!<arch>", b"\x7fELF"))]
    watch.fix_roots(inputs, roots, request.spec.ldflags, scripts)
    watch.add_programs(inputs["toolchain"], request.host.programs())
    return watch.marked(inputs)


def _is_elf(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"
    return False
