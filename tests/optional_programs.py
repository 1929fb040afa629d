"""Programs that a machine may lack. A test declares each one that it uses: `needs("clang++")`.

A test that needs a missing program is skipped, and in CI any skip is a failure. While a test runs,
a decoy at the front of PATH hides each program that it has not declared, and running a decoy fails
the test. So a forgotten marker shows on every machine.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Generator, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pytest

_PATH = os.environ.get("PATH", os.defpath)
_CUDA_HOME = os.environ.get("CUDA_HOME")
_PYTHONS = [f"python3.{minor}" for minor in range(19, 10, -1) if minor != sys.version_info.minor]

_Report = TypeVar("_Report", pytest.TestReport, pytest.CollectReport)


def _which(name: str) -> str | None:
    return shutil.which(name, path=_PATH)


def _works(*command: str) -> bool:
    environment = {**os.environ, "PATH": _PATH}
    return subprocess.run(command, env=environment, capture_output=True).returncode == 0


def _nvcc() -> str | None:
    return _which("nvcc") or (_which(f"{_CUDA_HOME}/bin/nvcc") if _CUDA_HOME else None)


def _unshare() -> str | None:
    """A container may have the program and forbid what it does."""
    path = _which("unshare")
    return path if path and _works(path, "--map-root-user", "--mount", "true") else None


def _python(*names: str) -> str | None:
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    folders = [*_PATH.split(":"), *map(str, pyenv.glob("versions/*/bin"))]
    found = (_which(f"{folder}/{name}") for name in names for folder in folders)
    # A pyenv shim may not run, and a system's Python may lack its headers.
    has_headers = "import os, sysconfig; os.stat(sysconfig.get_path('include') + '/Python.h')"
    return next((path for path in found if path and _works(path, "-c", has_headers)), None)


class _Program(NamedTuple):
    commands: list[str]  # the names that reach it through PATH
    find: Callable[[], str | None]


_PROGRAMS = {
    "clang++": _Program(["clang++", "clang"], lambda: _which("clang++")),
    "ccache": _Program(["ccache"], lambda: _which("ccache")),
    "gdb": _Program(["gdb"], lambda: _which("gdb")),
    "nvcc": _Program(["nvcc"], _nvcc),
    "unshare": _Program(["unshare"], _unshare),
    "another Python": _Program(_PYTHONS, lambda: _python(*_PYTHONS)),
    "python3.12": _Program(sorted({"python3.12"} & {*_PYTHONS}), lambda: _python("python3.12")),
}
_usable: set[str] = set()

HOST_COMPILERS = ["g++", pytest.param("clang++", marks=pytest.mark.needs("clang++"))]


def path_of(name: str) -> str:
    """Where a program is, for a test that has declared it."""
    if name not in _usable:
        pytest.fail(_undeclared([name]), pytrace=False)
    path = _find(name)
    assert path
    return path


@cache
def _find(name: str) -> str | None:
    return _PROGRAMS[name].find()


def _needed(item: pytest.Item) -> set[str]:
    names = {name for marker in item.iter_markers("needs") for name in marker.args}
    return names | {"nvcc"} if item.get_closest_marker("nvcc") else names


def _declared(item: pytest.Item) -> set[str]:
    # On a GPU machine a missing nvcc is a failure, so there it is allowed and not looked for.
    return _needed(item) | {"nvcc"} if item.get_closest_marker("gpu") else _needed(item)


def _undeclared(names: Iterable[str]) -> str:
    markers = {name: "nvcc" if name == "nvcc" else f'needs("{name}")' for name in sorted(names)}
    return "\n".join(
        f"{name} is optional: add @pytest.mark.{marker} to the test, or if a shared fixture runs "
        "it, to every test that uses the fixture"
        for name, marker in markers.items()
    )


class Guard:
    """The pytest plugin."""

    def __init__(self) -> None:
        self._home = Path(tempfile.mkdtemp(prefix="tfk-decoys-"))
        self._decoys, self._log = self._home / "bin", self._home / "log"
        self._decoys.mkdir()
        self._hidden: dict[str, str] = {}  # by command, its program
        self._item: pytest.Item | None = None
        self._shared_parameters: set[str] = set()
        # What the user has made the compiler of every build is not optional here.
        self._in_cxx = set(re.split(r"[\s/]", os.environ.get("CXX", "")))

    def _allow(self, names: set[str]) -> None:
        _usable.clear()
        _usable.update(names)
        allowed = self._in_cxx.union(*(_PROGRAMS[name].commands for name in names))
        hidden = {
            command: name
            for name, program in reversed(_PROGRAMS.items())
            for command in program.commands
            if command not in allowed
        }
        # Not sooner, or xdist's workers would inherit the decoys of their controller.
        if not self._hidden:
            os.environ["PATH"] = f"{self._decoys}:{_PATH}"
        for command in self._hidden.keys() - hidden.keys():
            (self._decoys / command).unlink()
        for command in hidden.keys() - self._hidden.keys():
            (decoy := self._decoys / command).write_text(
                f"#!/bin/sh\necho '{hidden[command]}' >> {shlex.quote(str(self._log))}\n"
                f"echo '{_undeclared([hidden[command]])}' >&2\nexit 127\n"
            )
            decoy.chmod(0o755)
        # The package prefers CUDA_HOME, and then pip's toolkit, to PATH.
        if ("nvcc" in hidden) != ("nvcc" in self._hidden):
            os.environ.pop("CUDA_HOME", None)
            if home := str(self._home) if "nvcc" in hidden else _CUDA_HOME:
                os.environ["CUDA_HOME"] = home
        self._hidden = hidden

    def _judge(self, report: _Report, may_skip: bool) -> _Report:
        in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
        if self._log.exists():  # even if the test has swallowed the decoy's error
            report.outcome = "failed"
            report.longrepr = _undeclared(set(self._log.read_text().splitlines()))
            self._log.unlink()
        elif report.skipped and in_ci and not may_skip and isinstance(report.longrepr, tuple):
            report.outcome = "failed"
            report.longrepr = f"CI allows no skip. {report.longrepr[2]}"
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, pytest.CollectReport]:
        self._allow(set())
        report: pytest.CollectReport = yield
        return self._judge(report, may_skip=False)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if unknown := sorted(_needed(item) - _PROGRAMS.keys()):
            pytest.fail(f"add {unknown[0]} to _PROGRAMS in {__file__}", pytrace=False)
        if missing := sorted(name for name in _needed(item) if not _find(name)):
            pytest.skip(f"needs {' and '.join(missing)}")
        self._item = item
        self._allow(_declared(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[object], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        """Any of its tests may be the one to make a shared fixture, so all must declare for it."""
        if fixturedef.scope == "function":
            return (yield)
        assert self._item
        if hasattr(request, "param"):
            self._shared_parameters.add(fixturedef.argname)
        ours, before = self._parameters(self._item), set(_usable)
        sharers = [
            item
            for item in request.session.items
            if fixturedef.argname in getattr(item, "fixturenames", ())
            and item.nodeid.startswith(fixturedef.baseid)
            and request.node in item.listchain()
            and all(
                ours.get(name, value) == value for name, value in self._parameters(item).items()
            )
        ]
        self._allow(before.intersection(*map(_declared, sharers)))
        try:
            return (yield)
        finally:
            self._allow(before)

    def _parameters(self, item: pytest.Item) -> dict[str, str]:
        """Those for whose every value a shared fixture is made again."""
        given = item.callspec.params if hasattr(item, "callspec") else {}
        return {name: repr(given[name]) for name in self._shared_parameters & given.keys()}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        return self._judge((yield), may_skip=bool(item.get_closest_marker("gpu")))

    def pytest_unconfigure(self) -> None:
        shutil.rmtree(self._home)
