"""From the arguments of torch.utils.cpp_extension's two loaders to a spec, and to a module."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict, cast

from .._package import TORCH_HEADERS_MACRO
from .._runtime.module import Module
from . import Options, Path, Paths, Texts, load_spec

if TYPE_CHECKING:
    from .._build import BuildSpec

# torch compiles without -O and for any CPU. These keep what -O3 and -march=native would change.
_TYPE_PUNNING = "-fno-strict-aliasing"
_SEPARATE_ROUNDING = "-ffp-contract=off"
# torch passes these to nvcc, and programs define their own operators on the strength of that.
_FOR_NVCC = (
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "--expt-relaxed-constexpr",
)
_IMPLICIT = {
    "c++": "#include <torch/extension.h>",
    "cuda": "#include <torch/types.h>\n#include <cuda.h>\n#include <cuda_runtime.h>",
}


class OwnOptions(TypedDict, total=False):
    """Those of our options that torch has no argument for."""

    cuda_archs: str | float | Sequence[str | float] | None
    debug: bool
    simulate: bool | str | None


def options_for(
    name: str,
    cflags: Paths,
    cuda_cflags: Paths,
    ldflags: Paths,
    include_paths: Paths,
    build_directory: Path | None,
    verbose: bool,
    own: OwnOptions,
) -> Options:
    from .._build import check_option_names

    check_option_names(own, OwnOptions.__annotations__)
    cflags = _words(cflags)
    chooses_cpu = any(str(flag).startswith("-m") for flag in cflags)
    options: Options = {
        "extra_include_paths": include_paths,
        "build_directory": build_directory or None,
        "verbose": verbose,
        "extra_cflags": [_TYPE_PUNNING, *([] if chooses_cpu else [_SEPARATE_ROUNDING]), *cflags],
        "extra_cuda_cflags": [*_FOR_NVCC, *_words(cuda_cflags)],
        "extra_ldflags": _words(ldflags),
        "defines": [TORCH_HEADERS_MACRO, f"TORCH_EXTENSION_NAME={name}"],
    }
    return cast(Options, {**own, **options})


def _words(flags: Paths) -> list[str | os.PathLike[str]]:
    """torch hands its flags to a shell, so one item may hold several."""
    items = [flags] if isinstance(flags, str | os.PathLike) else flags or []
    return [word for item in items for word in (shlex.split(item) if type(item) is str else [item])]


def refuse_unsupported(is_python_module: bool, is_standalone: bool, *sycl: Texts | bool) -> None:
    if any(sycl):
        raise ValueError("SYCL is not supported; build it with torch.utils.cpp_extension")
    if is_standalone or not is_python_module:
        raise ValueError(
            f"{'is_standalone=True' if is_standalone else 'is_python_module=False'} needs "
            "libtorch; bind the functions with PYBIND11_MODULE, or use torch.utils.cpp_extension"
        )


def with_implicit_text(spec: BuildSpec, has_headers: bool) -> BuildSpec:
    """Adds what torch's `load_inline` does. The spec's own exports become `def`s."""
    from .._build import Source

    pieces = {source.language: source.pieces for source in spec.sources}
    if spec.exports:
        bindings = ("<bindings>", _bindings(spec.exports))
        pieces["c++"] = (*pieces.get("c++", ()), bindings)
    sources = (
        Source(language, pieces=_after(_IMPLICIT[language], own) if has_headers else own)
        for language, own in sorted(pieces.items())
    )
    return spec._replace(sources=tuple(sources), exports=())


def _after(headers: str, pieces: Sequence[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
    return ("<torch>", headers), *pieces


def _bindings(exports: Sequence[tuple[str, str | None]]) -> str:
    from .._codegen import export_name

    lines = [
        f'm.def("{export_name(function)}", {function}, {_literal(doc or function)});'
        for function, doc in exports
    ]
    return "\n".join(["PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {", *lines, "}"])


def _literal(text: str) -> str:
    def escape(character: re.Match[str]) -> str:
        return "".join(f"\\{byte:03o}" for byte in character[0].encode())

    return '"' + re.sub(r"[^\w .:]", escape, text, flags=re.ASCII) + '"'


def load(spec: BuildSpec, with_cuda: bool | None, options: Options) -> Module:
    from .._build import Source

    if with_cuda and not spec.has_cuda:  # A CUDA source brings the toolkit's headers and runtime.
        empty = Source("cuda", pieces=(("<with_cuda>", "\n"),))
        spec = spec._replace(sources=(*spec.sources, empty))
    module = load_spec(spec, options)
    if not module.__all__:
        raise ImportError(
            f"{spec.name} defines no function; pass `functions`, or write a PYBIND11_MODULE"
        )
    return module
