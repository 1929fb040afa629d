"""The four entry points. Each makes a spec; the build side is imported on first use."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict, Unpack

if TYPE_CHECKING:
    from ._build.library import Library
    from ._build.spec import BuildSpec
    from ._runtime.module import Module

Path = str | os.PathLike[str]
Paths = Path | Sequence[Path] | None
Texts = str | Sequence[str] | None
Functions = str | Sequence[str] | Mapping[str, str | None] | None


class Options(TypedDict, total=False):
    """The keywords that every entry point takes; `load_inline` describes them."""

    extra_cflags: Paths
    extra_cuda_cflags: Paths
    extra_ldflags: Paths
    extra_include_paths: Paths
    defines: Mapping[str, object] | Texts
    cuda_archs: str | float | Sequence[str | float] | None
    openmp: bool
    debug: bool
    build_directory: Path | None
    verbose: bool
    backend: str | None
    embed_cubin: Mapping[str, bytes] | None
    keep_module_alive: bool


def load_inline(
    name: str,
    cpp_sources: Texts = None,
    cuda_sources: Texts = None,
    functions: Functions = None,
    **options: Unpack[Options],
) -> Module:
    """Builds source text, or finds it in the cache, and returns its functions as a module.

    Args:
        name: The module's name, an identifier.
        cpp_sources: C++ text. A list is compiled as one unit, in order.
        cuda_sources: CUDA text, likewise.
        functions: What to export: a name, a list, or a mapping of name to docstring.
            "f<float>" exports an instance as `f`. Left out: what the export macros declare.
        extra_cflags: Arguments for the C and C++ compiler, one an item.
        extra_cuda_cflags: Arguments for nvcc.
        extra_ldflags: Arguments for the linker, such as "-lm" or a static library's path.
        extra_include_paths: Folders to search for headers.
        defines: Macros, as {"N": 4} or ["N=4"].
        cuda_archs: GPU architectures, such as "8.0;9.0+PTX". Left out: the visible GPUs'.
        openmp: Compile and link with OpenMP.
        debug: Add bounds checks and line information.
        build_directory: A folder to use as the cache.
        verbose: Print the commands that run.
        backend, embed_cubin, keep_module_alive: For calls written for apache-tvm-ffi. The only
            backend is "cuda", cubins cannot be embedded, and a module is always kept alive.

    Raises:
        BuildError: The sources do not compile or link.
        ToolchainError: A compiler, or the cache folder, is missing or unfit.
    """
    return _load(_inline_spec(name, cpp_sources, cuda_sources, functions, options), options)


def load(
    name: str,
    sources: Paths = None,
    functions: Functions = None,
    *,
    cpp_files: Paths = None,
    cuda_files: Paths = None,
    **options: Unpack[Options],
) -> Module:
    """Like `load_inline`, for .c, .cc, .cpp and .cu files; .o and .a files are linked in.

    `cpp_files` and `cuda_files` are added to `sources`.
    """
    return _load(_file_spec(name, sources, cpp_files, cuda_files, functions, options), options)


def build_inline(
    name: str,
    cpp_sources: Texts = None,
    cuda_sources: Texts = None,
    functions: Functions = None,
    *,
    output: Path | None = None,
    **options: Unpack[Options],
) -> str:
    """Like `load_inline`, but returns the library's path without loading it.

    The path is in the cache. With `output`, it is that of a copy that is yours to keep; a
    relative one is in `build_directory`, if that is given.
    """
    spec = _inline_spec(name, cpp_sources, cuda_sources, functions, options)
    return _build(spec, options, output)


def build(
    name: str,
    sources: Paths = None,
    functions: Functions = None,
    *,
    cpp_files: Paths = None,
    cuda_files: Paths = None,
    output: Path | None = None,
    **options: Unpack[Options],
) -> str:
    """Like `load`, but returns the library's path, as `build_inline` does."""
    spec = _file_spec(name, sources, cpp_files, cuda_files, functions, options)
    return _build(spec, options, output)


def load_for_gpus(
    gpus: Sequence[str],
    name: str,
    functions: Functions = None,
    cpp_sources: Texts = None,
    cuda_sources: Texts = None,
    cpp_files: Paths = None,
    cuda_files: Paths = None,
    **options: Unpack[Options],
) -> Module:
    """`load` or `load_inline`, for as many of these GPUs as nvcc can serve."""
    if cuda_files:
        spec = _file_spec(name, None, cpp_files, cuda_files, functions, options)
    else:
        spec = _inline_spec(name, cpp_sources, cuda_sources, functions, options)
    return _load(spec._replace(gpus=tuple(gpus)), options)


def _inline_spec(
    name: str, cpp: Texts, cuda: Texts, functions: Functions, options: Options
) -> BuildSpec:
    from ._build.spec import inline_spec

    return inline_spec(name, cpp, cuda, functions, _spec_options(options))


def _file_spec(
    name: str, sources: Paths, cpp: Paths, cuda: Paths, functions: Functions, options: Options
) -> BuildSpec:
    from ._build.spec import file_spec

    return file_spec(name, sources, cpp, cuda, functions, _spec_options(options))


def _spec_options(options: Options) -> dict[str, object]:
    """The options that shape the binary, once the others are checked."""
    from ._build.spec import check_option_names

    check_option_names(options, Options.__annotations__)
    if options.get("backend") not in (None, "cuda"):
        raise ValueError(f'backend is {options["backend"]!r}, but the only one is "cuda"')
    if options.get("embed_cubin"):
        raise ValueError("embed_cubin is not supported; pass the kernel's source in cuda_sources")
    others = ("build_directory", "verbose", "backend", "embed_cubin", "keep_module_alive")
    return {key: value for key, value in options.items() if key not in others}


def _library(spec: BuildSpec, options: Options) -> Library:
    from ._build.library import obtain

    library = obtain(
        spec, cache_folder=options.get("build_directory"), verbose=options.get("verbose", False)
    )
    if library.warnings:
        import warnings

        from ._errors import CompilerWarning

        for text in library.warnings:
            warnings.warn(text, CompilerWarning, stacklevel=4)
    return library


def _load(spec: BuildSpec, options: Options) -> Module:
    from ._runtime.module import load_library

    library = _library(spec, options)
    try:
        module = load_library(library.path, spec.name)
    except OSError:
        if os.path.exists(library.path):
            raise
        # Where locks do not hold, another process can prune an entry that was just found.
        library = _library(spec, options)
        module = load_library(library.path, spec.name)
    _warn_of_unread_names(module)
    # Pickles and wheels start from these.
    files = library.take_contents()
    vars(module).update(__tfk_spec__=spec, __tfk_build__=library, __tfk_files__=files)
    return module


def _warn_of_unread_names(module: Module) -> None:
    for name in module.__all__:
        if any(export.may_hide_a_size for export in module[name]._exports):
            import warnings

            warnings.warn(
                f"the parameter names of {name} could not be read, so no size in a dims string is "
                "checked against its integer parameters; export a function that is declared in a "
                "namespace, rather than a lambda, a member or a pointer",
                RuntimeWarning,
                stacklevel=4,
            )


def _build(spec: BuildSpec, options: Options, output: Path | None) -> str:
    if output is None:
        return _library(spec, options).path
    from ._build.cache.entries import copy_into_place

    target = os.path.abspath(os.path.join(options.get("build_directory") or "", output))
    if not target.endswith(".so"):
        raise ValueError(f"output is {os.fspath(output)!r}, but it must name a .so file")
    copy_into_place(_library(spec, options).path, target)
    return target
