"""Runs NVRTC, and writes its output as the symbols that tfk/detail/driver_launch.h declares."""

import os
import re
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from functools import partial

from ..._codegen import SplitCode
from ..._codegen.kernels.sides import Sides
from ..._machine import arch, nvrtc_jobs
from ..._machine.nvrtc_jobs import Result
from ..._package import INCLUDE_FOLDER
from ..cache.inputs import Inputs, digest, no_inputs
from ..compilers.nvrtc import IMAGES, Nvrtc
from ..dependencies.watch import Watch
from ..workspace import Workspace

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_MINIMAL = "--minimal"
_NOT_MINIMAL = re.compile(rb"tex(?:\dD|Cube|ture)|surf(?:\dD|Cube|ace)|cuda[A-Z]")
_LAYOUTS = "".join(
    f"#ifdef {guard}\nTFK_DETAIL_CUDA_{table}_LAYOUTS(TFK_DETAIL_ASSERT_LAYOUT)\n#endif\n"
    for table, guard in [
        ("FP16", "__CUDA_FP16_H__"),
        ("BF16", "__CUDA_BF16_H__"),
        ("FP8", "__CUDA_FP8_H__"),
    ]
)


def device_text(sides: Sides, code: SplitCode) -> bytes:
    headers = ["tfk/device/rtc.h", "tfk/device/rtc/exports.h", *sides.std_headers()]
    prelude = "".join(f"#include <{header}>\n" for header in headers)
    ending = f'\n#line 1 "<generated>"\n{_LAYOUTS}{code.device}' if code.device else "\n"
    return prelude.encode() + sides.for_device() + ending.encode(errors="surrogateescape")


def compile_each(
    workspace: Workspace,
    nvrtc: Nvrtc,
    label: str,
    texts: Sequence[tuple[str, bytes]],
    code: SplitCode,
) -> Generator[Result, None, None]:
    """For each architecture and its text."""
    expressions = [each for pair in code.names for each in pair]
    with ExitStack() as stack:

        def begin(options: list[str], text: bytes) -> nvrtc_jobs.Job:
            job = nvrtc_jobs.start(nvrtc.installation, text, label, options, expressions)
            stack.callback(job.cancel)
            return job

        for start in range(0, len(texts), workspace.jobs):
            jobs = []
            for architecture, text in texts[start : start + workspace.jobs]:
                options = nvrtc.options(architecture, has_patterns=not all(code.names))
                options += [_MINIMAL] * _needs_little(nvrtc, text)
                jobs.append((options, text, begin(options, text)))
            for done, (options, text, job) in enumerate(jobs, start):
                tick = partial(workspace.tick, "compiling", done, len(texts))
                result = job.wait(tick)
                if _MINIMAL in options and not result.succeeded and "undefined" in result.log:
                    options.remove(_MINIMAL)
                    result = begin(options, text).wait(tick)
                workspace.note(["nvrtc", *options, label], result.log)
                yield result


def _needs_little(nvrtc: Nvrtc, text: bytes) -> bool:
    """Declaring textures, surfaces and the runtime takes a quarter of a small compile."""
    return nvrtc.installation.version >= (12, 4) and not _NOT_MINIMAL.search(text)


def headers_read(watch: Watch, nvrtc: Nvrtc, text: bytes) -> Inputs:
    """All that its includes could lead to, whatever the conditions round them."""
    inputs, texts = no_inputs(), [text]
    sections = {INCLUDE_FOLDER: inputs["own"]}
    sections |= dict.fromkeys(nvrtc.homes().values(), inputs["toolchain"])
    seen: set[bytes] = set()
    for each in texts:  # It grows.
        for name in set(_INCLUDE.findall(each)) - seen:
            seen.add(name)
            for folder, section in sections.items():
                if os.path.isfile(path := f"{folder}/{os.fsdecode(name)}"):
                    watch.add_file(section, path, is_installed=True)
                    texts.append(watch.text(path))
    return watch.marked(inputs)


def write_images(
    workspace: Workspace, results: dict[str, Result], code: SplitCode, text: bytes, with_ptx: bool
) -> None:
    """The digest of `text` tells two libraries apart that differ only in a template's body."""
    # The driver takes the first that it can run.
    best_first = sorted(results, key=lambda a: (arch.number(a), a.removesuffix("+PTX")))[::-1]
    images = [results[each].cubin for each in best_first]
    images += [results[each].ptx + b"\0" for each in best_first if with_ptx or "+PTX" in each]
    lowered = iter(results[best_first[0]].lowered_names)
    pairs = [(next(lowered), next(lowered)) if names else ("", "") for names in code.names]
    lines = ['.section .note.GNU-stack,""', ".section .rodata", f'.ascii "{digest(text)}"']
    for index, image in enumerate(images):
        workspace.write(f"image{index}", image)
        lines.append(f'.balign 64; .Limage{index}: .incbin "image{index}"')
    lines += [f'.Lname{index}: .asciz "{name}"' for index, (name, _) in enumerate(pairs)]
    lines += [_symbol(facts) for facts in sorted({facts for _, facts in pairs if facts})]
    lines += ['.section .data.rel.ro,"aw"', ".balign 8", _symbol("tfk_device_images")]
    lines += [*(f".quad .Limage{index}" for index in range(len(images))), ".quad 0"]
    lines += [_symbol("tfk_kernel_names"), *(f".quad .Lname{i}" for i in range(len(pairs)))]
    workspace.write(IMAGES, os.fsencode("\n".join([*lines, ""])))


def mutable_variables(result: Result, is_constant: Callable[[str], bool]) -> list[str]:
    """Those that the exported kernels reach. With no host code, none can write a `__constant__`."""
    from ..late.statics import names
    from ..late.statics.ptx import read_ptx

    defined = read_ptx([result.ptx.decode("latin-1")]).defined
    reached = [name for name in result.lowered_names[::2] if name in defined]
    for name in reached:  # It grows.
        reached += sorted(defined[name].names().intersection(defined).difference(reached))
    variables = (name for name in reached if defined[name].kind == "global")
    readable = (names.readable(name) for name in variables if not names.is_bookkeeping(name))
    return [name for name in readable if not is_constant(name.rpartition("::")[2])]


def _symbol(name: str) -> str:
    return f".globl {name}; .hidden {name}; {name}:"
