"""What a module of an installed wheel runs as it is imported.

Such a module is a folder that holds LOADER as `__init__.py`, a manifest and a library. Wheels
outlive releases, so `load` keeps its name and its parameter, and reads every format, for ever.

    format        1
    dist_info     the name of the distribution's metadata folder
    cuda_archs    what the library holds; empty without CUDA code
    cpu_features  if the author's flags ask for any: their names in /proc/cpuinfo
    recipe        with ship_sources: the arguments of `load` or `load_inline`
    source_order  if it is not the recipe's: the place there of each source, in the order built
    tuned_code    if there is a tuned.json: the digest under which that names these sources
    project       in an editable install, in place of the others: the folder of pyproject.toml
"""

from __future__ import annotations

import json
import os
import sys
from binascii import b2a_base64
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .. import _loader
from .._errors import BuildError, ToolchainError
from .._runtime.module import Module, load_library

if TYPE_CHECKING:
    from .._build import BuildSpec, Library

FORMAT = 1
LOADER = "from tvm_ffi_kernels._installed import load as _load\n\n_load(__name__)\n"
MANIFEST = "tfk.json"
LIBRARY = "library.tfk.so"  # With a second dot, tools do not take it for a Python extension.
OPENMP = "libgomp.so.1"  # Beside a library that links it, for a machine that has none.
STUBS = "__init__.pyi"
TUNED = "tuned.json"
SOURCES = "tfk-sources"
IN_SOURCES = "${SOURCES}"  # In a recipe, the path of that folder.

_WITH_PATHS = ("cpp_files", "cuda_files", "extra_")
_LARGEST_HASHED = 32 << 20  # Past this, an import would spend longer on the hash than on the rest.


def load(name: str) -> None:
    """Turns the package that is being imported into its kernels, in place, so that reload works."""
    package = sys.modules[name]
    folder = os.path.abspath(package.__path__[0])
    manifest = _read_manifest(name, folder)
    if "project" in manifest:
        kernels = _from_project(name, folder, manifest["project"])
    else:
        _check_cpu(name, manifest.get("cpu_features"))
        kernels = _from_recipe(name, folder, manifest) or _from_library(name, folder, manifest)
        if "recipe" in manifest and not kernels.__tfk__.library:
            _let_build_instances(kernels, folder, manifest)
        if code := manifest.get("tuned_code"):
            kernels.__tfk__ = kernels.__tfk__._replace(shipped=(code, f"{folder}/{TUNED}"))

    state = vars(package)
    for stale in ("_load", *state.get("__all__", ())):
        state.pop(stale, None)
    for key, value in vars(kernels).items():
        if key not in ("__name__", "__doc__", "__package__", "__loader__", "__spec__"):
            state[key] = value
    for function in kernels.__all__:
        vars(state[function]).update(__module__=name, _module=package)
    state.update(
        __doc__=f"The kernels of {name}.", __tfk__=kernels.__tfk__._replace(import_name=name)
    )
    package.__class__ = Module


def _read_manifest(name: str, folder: str) -> dict[str, Any]:
    path = f"{folder}/{MANIFEST}"
    try:
        with open(path, "rb") as file:
            manifest: dict[str, Any] = json.load(file)
        is_later = manifest["format"] > FORMAT
        if not is_later and "project" not in manifest and {"dist_info", "cuda_archs"} - {*manifest}:
            raise LookupError
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise _refusal(name, f"{path} is missing or damaged; install the wheel again") from error
    if is_later:
        raise _refusal(
            name,
            f"its wheel has format {manifest['format']}, and this release reads up to format "
            f"{FORMAT}; upgrade tvm-ffi-kernels",
        )
    return manifest


def _check_cpu(name: str, features: list[str] | None) -> None:
    """No wheel tag says this, and the process would die at the first such instruction."""
    if not features:
        return
    from .._machine.cpu import missing_features

    if missing := missing_features(features):
        raise _refusal(
            name,
            f"it is built for CPUs with {missing}, which this one lacks; build it without them",
        )


def _from_library(name: str, folder: str, manifest: dict[str, Any]) -> Module:
    try:
        _check_against_record(name, folder, manifest["dist_info"])
        if os.path.exists(f"{folder}/{OPENMP}"):
            import ctypes

            try:
                ctypes.CDLL(OPENMP)
            except OSError:
                ctypes.CDLL(f"{folder}/{OPENMP}")
        return load_library(f"{folder}/{LIBRARY}", name)
    except FileNotFoundError as error:
        raise _refusal(name, f"{error.filename} is missing; install the wheel again") from None
    except OSError as error:
        raise _refusal(name, str(error)) from None


def _check_against_record(name: str, folder: str, dist_info: str) -> None:
    """The system's loader would crash on a damaged library, or on one that is bundled with it."""
    from hashlib import file_digest

    inside = name.replace(".", "/")
    root = folder.removesuffix(inside)
    try:
        with open(f"{root}{dist_info}/RECORD", encoding="utf-8") as file:
            rows = file.read().splitlines()
    except FileNotFoundError:  # A system's package manager, or a freezer, keeps none.
        return
    with suppress(FileNotFoundError), open(f"{root}{dist_info}/INSTALLER", "rb") as installer:
        if installer.read().startswith(b"conda"):  # It edits libraries, and not their records.
            return
    libraries = (
        f"{inside}/{LIBRARY},",
        f"{inside}/{OPENMP},",
        f"{dist_info.partition('-')[0]}.libs/",
    )
    for row in (row for row in rows if row.startswith(libraries)):
        path, recorded, size = row.rsplit(",", 2)
        algorithm, _, digest = recorded.partition("=")
        if not digest or not size:
            continue
        with open(root + path, "rb") as library:
            is_intact = os.fstat(library.fileno()).st_size == int(size)
            if is_intact and int(size) <= _LARGEST_HASHED:
                found = b2a_base64(file_digest(library, algorithm).digest()).decode()
                is_intact = found.replace("+", "-").replace("/", "_").rstrip("=\n") == digest
        if not is_intact:
            raise OSError(
                f"{root}{path} is damaged: it is not the file that was installed; install the "
                f"wheel again, or remove {dist_info}/RECORD if the file was changed on purpose"
            )


def _from_recipe(name: str, folder: str, manifest: dict[str, Any]) -> Module | None:
    """Builds the shipped sources, if a visible GPU has no code in the library."""
    held = manifest["cuda_archs"]
    if "recipe" not in manifest or not held:
        return None
    from .._machine.arch import has_code_for
    from .._machine.devices import gpu_archs

    lacking = [gpu for gpu in gpu_archs() if not has_code_for(held, gpu)]
    if not lacking:
        return None
    try:
        return _loader.load_spec(_shipped_spec(folder, manifest), {})
    except (BuildError, ToolchainError, OSError) as error:
        import warnings

        warnings.warn(
            f"{name} holds CUDA code for {';'.join(held)}, and none for this machine's GPU "
            f"({';'.join(lacking)}). Its sources could not be built here, so its CUDA functions "
            f"will fail on that GPU: {error}",
            RuntimeWarning,
            stacklevel=4,
        )
        return None


def _let_build_instances(kernels: Module, folder: str, manifest: dict[str, Any]) -> None:
    if not _loader.has_open_templates(kernels):
        return
    from .._loader.instances import Derive, Instances

    def rebuild(derive: Derive) -> Library:
        from .._build import obtain

        return obtain(derive(_shipped_spec(folder, manifest)))

    kernels.__tfk__ = kernels.__tfk__._replace(instances=Instances(rebuild))


def _shipped_spec(folder: str, manifest: dict[str, Any]) -> BuildSpec:
    """For the visible GPUs."""
    from .._machine.devices import gpu_archs

    def place(item: object) -> object:
        return item.replace(IN_SOURCES, f"{folder}/{SOURCES}") if isinstance(item, str) else item

    arguments: dict[str, Any] = {
        key: list(map(place, value)) if key.startswith(_WITH_PATHS) else value
        for key, value in manifest["recipe"].items()
    }
    if cubins := arguments.get("embed_cubin"):
        arguments["embed_cubin"] = {name: place(path) for name, path in cubins.items()}
    held = manifest["cuda_archs"]
    # Code that asked for one GPU's own instructions will want this one's too.
    is_specific = any("a" in arch or "f" in arch for arch in held)
    archs = [gpu + "a" * (is_specific and float(gpu) >= 9) for gpu in (gpu_archs() if held else ())]
    has_files = "cuda_files" in arguments or "cpp_files" in arguments
    # torch's `load(with_cuda=True)` adds a CUDA text after its files.
    texts = arguments.pop("cuda_sources", None) if has_files else None
    spec = (_loader.spec_for if has_files else _loader.inline_spec_for)(**arguments)
    if texts:
        added = _loader.inline_spec_for(spec.name, cuda_sources=texts).sources
        spec = spec._replace(sources=spec.sources + added)
    # The library numbers its sources in the author's order, and a recipe has the C++ ones first.
    order = manifest.get("source_order", range(len(spec.sources)))
    return spec._replace(sources=tuple(spec.sources[i] for i in order), gpus=tuple(archs))


def _from_project(name: str, folder: str, project: str) -> Module:
    from .project import read_project
    from .stubs import refresh_stubs

    if not os.path.isfile(f"{project}/pyproject.toml"):
        raise _refusal(name, f"its project is no longer at {project}; run pip install -e again")
    table = read_project(project).get(name)
    if table is None:
        raise _refusal(name, f"{project}/pyproject.toml no longer has it; run pip install -e again")
    kernels = table.load()
    if table.tuned:
        from .._tuning.stores import code_digest

        kernels.__tfk__ = kernels.__tfk__._replace(shipped=(code_digest(kernels), table.tuned))
    with suppress(OSError):
        refresh_stubs(kernels, f"{folder}/{STUBS}")
    return kernels


def _refusal(name: str, reason: str) -> ImportError:
    return ImportError(f"cannot import {name}: {reason}", name=name)
