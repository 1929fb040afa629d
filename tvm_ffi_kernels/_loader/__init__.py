"""The four entry points. Each makes a spec; the build side is imported on first use."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict, Unpack

from .._errors import CompilerWarning
from .._runtime.module import Module, functions_of, load_library

if TYPE_CHECKING:
    from .._build import BuildSpec, Library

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
    cuda_compiler: str | None
    simulate: bool | str | None
    openmp: bool
    debug: bool
    build_directory: Path | None
    verbose: bool
    backend: str | None
    embed_cubin: Mapping[str, bytes | Path] | None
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
            "f<float>" exports an instance as `f`, and a template's bare name has its instances
            built at the call. Left out: what the export macros declare.
        extra_cflags: Arguments for the C and C++ compiler, one an item.
        extra_cuda_cflags: Arguments for the CUDA compiler, as nvcc spells them.
        extra_ldflags: Arguments for the linker, such as "-lm" or a static library's path.
        extra_include_paths: Folders to search for headers.
        defines: Macros, as {"N": 4} or ["N=4"].
        cuda_archs: GPU architectures, such as "8.0;9.0+PTX". Left out: the visible GPUs'.
        cuda_compiler: "nvcc" or "nvrtc". Left out: NVRTC for a source of bare kernels, else nvcc.
        simulate: Run the CUDA sources on the CPU, on CPU tensors, and raise SimulationError for a
            race or a bad access. "unchecked" leaves the checks out. Left out: TFK_SIMULATE.
        openmp: Compile and link with OpenMP.
        debug: Add bounds checks and debug information, and do not optimise host code.
        build_directory: A folder to use as the cache.
        verbose: Print the commands that run.
        embed_cubin: For each name in a TVM_FFI_EMBED_CUBIN, a cubin, a fatbin or PTX, as bytes or
            as a path.
        backend, keep_module_alive: For calls written for apache-tvm-ffi. The only backend is
            "cuda", and a module is always kept alive.

    Raises:
        BuildError: The sources do not compile or link.
        ToolchainError: A compiler, or the cache folder, is missing or unfit.
    """
    spec = inline_spec_for(name, cpp_sources, cuda_sources, functions, **options)
    return load_spec(spec, options)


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
    return load_spec(spec_for(name, sources, functions, cpp_files, cuda_files, **options), options)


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
    relative one is in `build_directory`, if that is given. An `output` that ends in ".o" is an
    object file, to be linked with `link_flags()`.
    """
    spec = inline_spec_for(name, cpp_sources, cuda_sources, functions, **options)
    return build_spec(spec, options, output)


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
    spec = spec_for(name, sources, functions, cpp_files, cuda_files, **options)
    return build_spec(spec, options, output)


def spec_for(
    name: str,
    sources: Paths = None,
    functions: Functions = None,
    cpp_files: Paths = None,
    cuda_files: Paths = None,
    **options: Unpack[Options],
) -> BuildSpec:
    """From the arguments of `load`."""
    from .._build import file_spec

    return file_spec(name, sources, cpp_files, cuda_files, functions, _checked(options))


def inline_spec_for(
    name: str,
    cpp_sources: Texts = None,
    cuda_sources: Texts = None,
    functions: Functions = None,
    **options: Unpack[Options],
) -> BuildSpec:
    """From the arguments of `load_inline`."""
    from .._build import inline_spec

    return inline_spec(name, cpp_sources, cuda_sources, functions, _checked(options))


def _checked(options: Options) -> Options:
    from .._build import check_option_names

    check_option_names(options, Options.__annotations__)
    if options.get("backend") not in (None, "cuda"):
        raise ValueError(f'backend is {options["backend"]!r}, but the only one is "cuda"')
    return options


def _library(spec: BuildSpec, options: Options) -> Library:
    from .._build import obtain

    library = obtain(spec, options.get("build_directory"), options.get("verbose", False))
    for text in library.warnings:
        warnings.warn(text, CompilerWarning, stacklevel=4)
    return library


def load_spec(spec: BuildSpec, options: Options) -> Module:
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
    _warn_of_hidden_overloads(module)
    module.__tfk__ = module.__tfk__._replace(library=library)
    if has_open_templates(module):
        from .._build import Cache
        from .instances import Instances, from_library

        cache_folder = Cache(options.get("build_directory")).folder
        rebuild = from_library(library, cache_folder, options.get("verbose", False))
        module.__tfk__ = module.__tfk__._replace(instances=Instances(rebuild, library))
    return module


def has_open_templates(module: Module) -> bool:
    return any(getattr(each._template, "is_open", False) for each in functions_of(module))


def _warn_of_hidden_overloads(module: Module) -> None:
    for function in functions_of(module):
        if len(function._exports) > 1:
            from .hidden_overloads import hidden_overloads

            for text in hidden_overloads(function):
                warnings.warn(text, RuntimeWarning, stacklevel=4)


def _warn_of_unread_names(module: Module) -> None:
    for name in module.__all__:
        if any(export.may_hide_a_size for export in module[name]._exports):
            warnings.warn(
                f"the parameter names of {name} could not be read, so no size in a dims string is "
                "checked against its integer parameters; export a function that is declared in a "
                "namespace, rather than a lambda, a member or a pointer",
                RuntimeWarning,
                stacklevel=4,
            )


def build_spec(spec: BuildSpec, options: Options, output: Path | None) -> str:
    if output is None:
        return _library(spec, options).path
    from .._build import copy_into_place

    target = os.path.abspath(os.path.join(options.get("build_directory") or "", output))
    if not target.endswith((".so", ".o")):
        raise ValueError(
            f"output is {os.fspath(output)!r}, but it must name a .so file or a .o file"
        )
    spec = spec._replace(is_object=target.endswith(".o"))
    copy_into_place(_library(spec, options).path, target)
    return target
