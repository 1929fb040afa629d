"""From a loaded module to a parcel that holds the code that it runs."""

import os
from pickle import PicklingError

from .._build import Library
from .._machine import cpu
from .._runtime.module import Module, binary_of
from .parcel import Manifest, Parcel, Recipe, Target
from .recipe import write_recipe


def pack(module: Module) -> Parcel:
    library: Library | None = module.__tfk__.library
    recipe: Recipe | str
    if library:
        recipe, files = write_recipe(library)
    else:
        recipe, files = "it came from load_module, which knows no sources", []
    binary = binary_of(module)
    if binary is None and isinstance(recipe, str):
        raise PicklingError(
            f"cannot pickle {module.__name__}: {module.__file__} has been replaced or removed "
            f"since it was loaded, and {recipe}; load it again"
        )
    target = _built_target(library) if library else _assumed_target(module)
    manifest = Manifest(
        name=module.__name__, functions=module.__all__, target=target, recipe=recipe
    )
    return Parcel(manifest, binary, files)


def pack_instance(module: Module) -> Parcel | None:
    """The module's own parcel has the recipe. None if the file is gone."""
    if (binary := binary_of(module)) is None:
        return None
    target = _built_target(module.__tfk__.library)
    if module.__tfk__.is_simulated:  # It runs whatever GPU there is.
        target["cuda_archs"] = []
    manifest = Manifest(name=module.__name__, functions=[], target=target, recipe="")
    return Parcel(manifest, binary, [])


def _built_target(library: Library) -> Target:
    # A worker has its own CXX, so what only ours asked for does not bind its rebuild.
    has_flags = library.spec.cflags or library.spec.cuda_cflags
    return Target(
        machine=os.uname().machine,
        cpu_features=list(library.cpu_features),
        fixed_cpu_features=list(library.asked_features) if has_flags else [],
        cuda_archs=list(library.cuda_archs),
    )


def _assumed_target(module: Module) -> Target:
    """A library from `load_module` may use any instruction that this CPU has."""
    exports = (export for name in module.__all__ for export in module[name]._exports)
    archs = {arch for each in exports if each.cuda_archs for arch in each.cuda_archs.split(";")}
    return Target(
        machine=os.uname().machine,
        cpu_features=list(cpu.cpu_features()),
        fixed_cpu_features=[],
        cuda_archs=sorted(archs),
    )
