"""A bundle in the stored form of a recipe, and back."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from typing import Any, cast

from .._build import BuildSpec, Library, Source, obtain
from .._build.bundle import bundle_of, laid_out
from .._errors import BuildError
from .._machine import arch
from .parcel import CARRIED, Recipe, RecipeSource


def write_recipe(library: Library) -> tuple[Recipe | str, list[bytes]]:
    """The recipe and its files, or why there is none."""
    try:
        bundle = bundle_of(library, with_ambient=True)
    except ValueError as error:
        return str(error), []
    spec = bundle.relocated(lambda path: CARRIED + path)
    # Shared libraries are not carried, and are looked for where the sender had them.
    shared = [f"-L{folder}" for folder in bundle.link_folders()]
    recipe = Recipe(
        sources=[
            RecipeSource(language=language, path=path, pieces=list(map(list, pieces)))
            for language, path, pieces in spec.sources
        ],
        exports=[[function, doc] for function, doc in spec.exports],
        cflags=list(spec.cflags),
        cuda_cflags=list(spec.cuda_cflags),
        ldflags=[*spec.ldflags, *shared],
        include_paths=list(spec.include_paths),
        defines=list(spec.defines),
        openmp=spec.openmp,
        debug=spec.debug,
        files=list(bundle.files),
    )
    if spec.cuda_compiler:
        recipe["cuda_compiler"] = spec.cuda_compiler
    if spec.simulate:
        recipe["simulate"] = spec.simulate
    if spec.cubins:
        recipe["cubins"] = {name: b64encode(image).decode() for name, image in spec.cubins}
    return recipe, list(bundle.files.values())


def rebuild(
    name: str,
    recipe: Recipe,
    contents: Sequence[bytes],
    archs: tuple[str, ...],
    gpus: tuple[str, ...],
    derive: Callable[[BuildSpec], BuildSpec] = lambda spec: spec,
) -> Library:
    files = dict(zip(recipe["files"], contents, strict=True))
    with laid_out(files) as root:
        library = obtain(derive(_spec(name, recipe, root, archs)._replace(gpus=gpus)))
    # A header that is included by its absolute path is read from this machine's disk.
    for path, file in library.files.items():
        if path in files and not file.matches(files[path]):
            raise BuildError(
                f"{path} is included by its absolute path, and here it is not the file that was "
                "pickled; include it by a relative one"
            )
    return library


def _spec(name: str, recipe: Recipe, root: str, archs: tuple[str, ...]) -> BuildSpec:
    def place(arguments: Sequence[str]) -> tuple[str, ...]:
        return tuple(argument.replace(CARRIED, root) for argument in arguments)

    chosen, other_flags = arch.split_flags(recipe["cuda_cflags"])
    return BuildSpec(
        name=name,
        sources=tuple(
            Source(
                cast(Any, source["language"]),
                source["path"].replace(CARRIED, root),
                tuple((label, text) for label, text in source["pieces"]),
            )
            for source in recipe["sources"]
        ),
        exports=tuple((str(function), doc) for function, doc in recipe["exports"]),
        cflags=place(recipe["cflags"]),
        cuda_cflags=place(recipe["cuda_cflags"] if archs and chosen == archs else other_flags),
        ldflags=place(recipe["ldflags"]),
        include_paths=place(recipe["include_paths"]),
        defines=tuple(recipe["defines"]),
        cuda_archs=archs,
        cuda_compiler=recipe.get("cuda_compiler", ""),
        simulate=recipe.get("simulate", ""),
        cubins=tuple((name, b64decode(text)) for name, text in recipe.get("cubins", {}).items()),
        openmp=recipe["openmp"],
        debug=recipe["debug"],
    )
