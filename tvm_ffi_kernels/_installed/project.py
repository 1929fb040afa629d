"""The `[tool.tvm-ffi-kernels]` table of a project. An editable install reads it on each import."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from keyword import iskeyword
from typing import Any, NamedTuple

from .. import _loader
from .._build import BuildSpec, check_option_names, map_paths, plain_flags
from .._runtime.module import Module

_TOOL = "tvm-ffi-kernels"
SOURCE_KEYS = ("sources", "cpp_files", "cuda_files")
FLAG_KEYS = ("extra_cflags", "extra_cuda_cflags", "extra_ldflags")
_PATH_KEYS = (*SOURCE_KEYS, "extra_include_paths")
_BOOLEAN_KEYS = ("openmp", "debug", "verbose", "ship_sources")
_KEYS = (*SOURCE_KEYS, "functions", *_loader.Options.__annotations__, "ship_sources", "tuned")


class ModuleTable(NamedTuple):
    name: str  # as it is imported
    root: str
    options: dict[str, Any]  # the keywords of `load`, with paths as they were written
    ship_sources: bool
    tuned: str | None = None  # the path of its file of tuning results

    def arguments(self) -> dict[str, Any]:
        """The keywords of `load`, for any current folder."""

        def locate(path: str) -> str:
            return os.path.join(self.root, path)

        located = {**self.options, "name": self.name.rpartition(".")[2]}
        for key, value in self.options.items():
            if key in _PATH_KEYS:
                located[key] = list(map(locate, value))
            elif key in FLAG_KEYS:
                flags = plain_flags(value, key == "extra_cuda_cflags", locate)
                located[key] = map_paths(flags, locate, locate, lambda p: os.path.isfile(locate(p)))
            elif key == "embed_cubin":
                located[key] = {name: locate(path) for name, path in value.items()}
            elif key == "build_directory":
                located[key] = locate(os.path.expanduser(value))
        return located

    def spec(self) -> BuildSpec:
        with _blaming(self.root, self.name):
            return _loader.spec_for(**self.arguments())

    def load(self) -> Module:
        options: Any = self.arguments()
        return _loader.load_spec(self.spec(), options)

    def files(self) -> set[str]:
        from .._build.bundle import project_files

        def values(*keys: str) -> list[str]:
            return [value for key in keys for value in self.options.get(key, ())]

        named, flags = values(*SOURCE_KEYS), []
        named += self.options.get("embed_cubin", {}).values()

        def locate(path: str) -> str:
            if os.path.isfile(located := os.path.join(self.root, path)):  # a file of flags
                named.append(path)
            return located

        for key in FLAG_KEYS:
            flags += plain_flags(values(key), key == "extra_cuda_cflags", locate)
        return project_files(self.root, named, values("extra_include_paths"), flags)


def read_pyproject(root: str) -> dict[str, Any]:
    with open(f"{root}/pyproject.toml", "rb") as file, _blaming(root):
        return tomllib.load(file)


def read_project(root: str) -> dict[str, ModuleTable]:
    tool = read_pyproject(root).get("tool", {}).get(_TOOL, {})
    with _blaming(root):
        check_option_names(tool, ["modules"])
        modules = tool.get("modules")
        if not modules or not isinstance(modules, dict):
            raise ValueError(
                f'there is no kernel module; add [tool.{_TOOL}.modules."my_package.ops"], '
                'with sources = ["ops.cc"] and functions = ["my_function"]'
            )
    return {name: _table(root, name, modules[name]) for name in sorted(modules)}


def check_import_name(name: str) -> None:
    for part in name.split("."):
        if not (part.isidentifier() and part.isascii()) or iskeyword(part):
            raise ValueError(
                f"{name!r} cannot be imported; a module's name is ASCII letters, digits and "
                "underscores, does not start with a digit, and is no Python keyword"
            )


def _table(root: str, name: str, table: object) -> ModuleTable:
    with _blaming(root, name):
        check_import_name(name)
        if not isinstance(table, dict):
            raise TypeError(f"it must be a table of options, not {table!r:.60}")
        _check_keys(name, table)
        options = dict(table)
        for key, value in table.items():
            if key in _PATH_KEYS + FLAG_KEYS:
                options[key] = _texts(key, value)
            elif key in _BOOLEAN_KEYS and not isinstance(value, bool):
                raise TypeError(f"{key} must be true or false, not {value!r:.60}")
            elif key == "embed_cubin" and not (
                isinstance(value, dict) and all(isinstance(path, str) for path in value.values())
            ):
                raise TypeError(
                    f'{key} must be a table like {{ name = "a.cubin" }}, not {value!r:.60}'
                )
            elif key in ("build_directory", "tuned") and not isinstance(value, str):
                raise TypeError(f"{key} must be a string, not {value!r:.60}")
    ship_sources, tuned = options.pop("ship_sources", False), options.pop("tuned", None)
    return ModuleTable(name, root, options, ship_sources, tuned and os.path.join(root, tuned))


def _check_keys(name: str, table: dict[str, Any]) -> None:
    for key, value in table.items():
        if key not in _KEYS and isinstance(value, dict) and value.keys() & SOURCE_KEYS:
            raise ValueError(
                f'a name with dots needs quotes: [tool.{_TOOL}.modules."{name}.{key}"]'
            )
    check_option_names(table, _KEYS)


def _texts(key: str, value: object) -> list[str]:
    items: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise TypeError(f"{key} must be a string or a list of them, not {value!r:.60}")
    return items


@contextmanager
def _blaming(root: str, module: str | None = None) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, FileNotFoundError) as error:
        table = "" if module is None else f', [tool.{_TOOL}.modules."{module}"]'
        raise ValueError(f"{root}/pyproject.toml{table}: {error}") from None
