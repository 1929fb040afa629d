"""The wheel, the editable wheel and the sdist. hatchling writes them, and a hook adds our files."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.plugin.interface import BuilderInterface, IncludedFile
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

from .._build import BuildSpec
from .._installed.project import ModuleTable, check_import_name, read_project, read_pyproject
from .._package import __version__
from .._tuning.results import Result
from . import portable, tuned
from .contents import Contents
from .repair import repair

_OUR_NAME = "tvm-ffi-kernels"
_FILE_SELECTORS = {"include", "only-include", "packages", "bypass-selection"}

BuildData = dict[str, Any]


def module_wheel(
    spec: BuildSpec,
    name: str,
    version: str,
    out_dir: str,
    ship_sources: bool,
    results: Sequence[Result],
) -> str:
    for label, value in (("name", name), ("version", version)):
        if not isinstance(value, str):
            raise TypeError(f"the wheel's {label} must be a str, not {value!r:.60}")
    module = re.sub(r"[-_.]+", "_", name).lower()
    check_import_name(module)
    if module in ("tvm_ffi_kernels", *sys.stdlib_module_names):
        raise ValueError(f"{module} is the name of another module; choose another for the wheel")

    def fill(contents: Contents) -> None:
        built = portable.build(tuned.with_winners(spec, results))
        contents.add_prebuilt(module, built, ship_sources, results)

    with TemporaryDirectory(prefix="tfk-project-") as root:
        project = {"name": name, "version": version}
        return _prebuilt_wheel(_Wheel(root, config={"project": project}), fill, out_dir)


def project_wheel(root: str, out_dir: str) -> str:
    tables = read_project(root)

    def fill(contents: Contents) -> None:
        specs = [table.spec() for table in tables.values()]
        for table, spec in zip(tables.values(), specs, strict=True):
            cache_folder = table.arguments().get("build_directory")
            verbose = table.options.get("verbose", False)
            built = portable.build(spec, cache_folder, verbose)
            # Only a build shows which headers the sources read, and so which results are theirs.
            results = tuned.results_in(table.tuned, built) if table.tuned else []
            if (complete := tuned.with_winners(spec, results)) != spec:
                built = portable.build(complete, cache_folder, verbose)
            contents.add_prebuilt(table.name, built, table.ship_sources, results)

    return _prebuilt_wheel(_project_builder(root, tables), fill, out_dir)


def editable_wheel(root: str, out_dir: str) -> str:
    tables = read_project(root)
    builder = _project_builder(root, tables)
    with TemporaryDirectory(prefix="tfk-wheel-") as scratch:

        def add(data: BuildData) -> None:
            contents = Contents(scratch, builder.artifact_project_id)
            contents.add_editable(tables)
            # If another hook has filled the first of these, hatchling ignores the second.
            (data["force_include_editable"] or data["force_include"]).update(contents.files)

        return _build(builder, "editable", add, out_dir)


def sdist(root: str, out_dir: str) -> str:
    tables = read_project(root)

    def add(data: BuildData) -> None:
        """hatchling leaves out what git ignores, such as a generated or downloaded header."""
        for table in tables.values():
            table.spec()
            for path in sorted({*table.files(), *filter(None, [table.tuned])}):
                if not Path(path).is_relative_to(root):
                    raise ValueError(
                        f"{table.name} needs {path}, which is outside the project, so an sdist "
                        "would not build; move it in, or put a symbolic link to it there"
                    )
                place = os.path.relpath(path, root)
                if os.path.islink(path):  # It would be stored as a link, to nothing.
                    Path(scratch, place).parent.mkdir(parents=True, exist_ok=True)
                    path = shutil.copyfile(path, f"{scratch}/{place}")
                data["force_include"][path] = place

    with TemporaryDirectory(prefix="tfk-sdist-") as scratch:
        return _build(SdistBuilder(root, config=_config(root)), "standard", add, out_dir)


class _Wheel(WheelBuilder):
    tables: Mapping[str, ModuleTable] = {}

    def recurse_selected_project_files(self) -> Iterable[IncludedFile]:
        """Sources that lie in a Python package are not published by accident."""
        private = {path for table in self.tables.values() for path in table.files()}
        files = super().recurse_selected_project_files()
        return (file for file in files if file.path not in private)

    def recurse_included_files(self) -> Iterable[IncludedFile]:
        """The project's own package gets an `__init__.py`. Any other may be a shared namespace."""
        files = list(super().recurse_included_files())
        yield from files
        package = self.metadata.core.name.replace("-", "_")
        inside = [file for file in files if file.distribution_path.startswith(f"{package}/")]
        place = f"{package}/__init__.py"
        if inside and all(file.distribution_path != place for file in inside):
            with NamedTemporaryFile() as empty:
                yield IncludedFile(empty.name, "", place)


def _project_builder(root: str, tables: Mapping[str, ModuleTable]) -> _Wheel:
    builder = _Wheel(root, config=_config(root))
    builder.tables = tables
    if not _FILE_SELECTORS & {*builder.target_config, *builder.build_config}:
        # hatchling would look only for a package with the project's name.
        names = {name.partition(".")[0] for name in tables}
        names.add(builder.metadata.core.name.replace("-", "_"))
        if packages := _python_packages(root, names):
            builder.target_config["packages"] = packages
    for name in tables:
        _check_hides_nothing(root, name)
    return builder


def _check_hides_nothing(root: str, name: str) -> None:
    parts = name.split(".")
    places = ["/".join(parts[: count + 1]) + ".py" for count in range(len(parts))]
    for place in (*places, "/".join([*parts, "__init__.py"])):
        for path in (Path(root, place), Path(root, "src", place)):
            if path.exists():
                raise ValueError(
                    f"the kernel module {name} and {path} cannot both be imported; give the "
                    'kernels a name of their own inside a package, such as "my_package._kernels"'
                )


def _python_packages(root: str, names: Collection[str]) -> list[str]:
    places = (place for name in sorted(names) for place in (name, f"src/{name}"))
    return [place for place in places if any(Path(root, place).rglob("*.py"))]


def _config(root: str) -> dict[str, Any]:
    """Drops a bare dependency on this package, which the hook adds with a version."""
    config = read_pyproject(root)
    declared = config.get("project", {}).get("dependencies")
    if isinstance(declared, list) and _OUR_NAME in declared:
        declared.remove(_OUR_NAME)
    return config


def _prebuilt_wheel(builder: _Wheel, fill: Callable[[Contents], None], out_dir: str) -> str:
    builder.metadata.validate_fields()
    with TemporaryDirectory(prefix="tfk-wheel-") as scratch:
        contents = Contents(scratch, builder.artifact_project_id)

        def add(data: BuildData) -> None:
            fill(contents)
            data["force_include"].update(contents.files)
            data.update(pure_python=False, tag=f"py3-none-linux_{os.uname().machine}")

        os.makedirs(out_dir, exist_ok=True)  # First, so that a bad folder fails before the build.
        wheel = _build(builder, "standard", add, scratch)
        return repair(wheel, contents.library_folders, contents.not_bundled, out_dir)


def _build(
    builder: BuilderInterface[Any, Any], kind: str, add: Callable[[BuildData], None], out_dir: str
) -> str:
    class Hook(BuildHookInterface[Any]):
        def initialize(self, version: str, build_data: BuildData) -> None:
            build_data["dependencies"].append(f"{_OUR_NAME}>={__version__}")
            add(build_data)

    def with_ours(directory: str) -> dict[str, BuildHookInterface[Any]]:
        """Ours runs last, as the project's own hooks may generate sources."""
        ours = Hook(builder.root, {}, builder.config, builder.metadata, directory, kind)
        return {**theirs(directory), _OUR_NAME: ours}

    theirs = builder.get_build_hooks
    builder.get_build_hooks = with_ours  # type: ignore[method-assign]
    return next(builder.build(directory=os.path.abspath(out_dir), versions=[kind]))
