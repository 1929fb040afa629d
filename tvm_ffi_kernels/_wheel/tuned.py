"""The tuning results that a wheel ships, and the instances that their winners need."""

import os
from collections.abc import Sequence

from .._build import BuildSpec, Library
from .._runtime.module import Module
from .._tuning.keys import SIMULATOR
from .._tuning.results import Result, read
from .._tuning.stores import sources_digest


def results_of(module: Module) -> list[Result]:
    """All that its tuned functions know, also for devices that this machine lacks."""
    found = (each for tuner in module.__tfk__.tuners.values() for each in tuner.stores.all())
    return list({each.subject: each for each in found if each.key.device != SIMULATOR}.values())


def results_in(path: str, library: Library) -> list[Result]:
    if not os.path.isfile(path):
        raise FileNotFoundError(f"there is no file of tuning results {path}")
    code = sources_digest(library)
    if results := [each for each in read(path) if each.code == code]:
        return results
    raise ValueError(
        f"{path} has no result for {library.spec.name} as its sources and options are now; tune "
        "it again, or remove `tuned` from pyproject.toml"
    )


def with_winners(spec: BuildSpec, results: Sequence[Result]) -> BuildSpec:
    instances = {*spec.instances, *(instance for each in results for instance in each.instances)}
    return spec._replace(instances=tuple(sorted(instances, key=repr)))
