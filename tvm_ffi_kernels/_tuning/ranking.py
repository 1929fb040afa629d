"""The order in which a call tries the candidates."""

from collections.abc import Iterable

from .keys import Key
from .results import Result
from .space import Choice, Space


def ranking(space: Space, result: Result) -> list[Choice]:
    """Those that passed the check, from the fastest down."""
    best = space.find(result.best)
    assert best
    return [best, *(space.choices[i] for i in result.slower if i != best.place)]


def guesses(space: Space, results: Iterable[Result], key: Key) -> list[Choice]:
    """For a key with no result: the nearest keys' rankings, and then those never dropped."""
    kind = key.device.partition(":")[0]
    known = [each for each in results if each.key.device.partition(":")[0] == kind]
    wrong = {place for each in known for place in each.wrong}
    dropped = wrong | {place for each in known for place in each.failed}
    order = [
        choice
        for each in sorted(known, key=lambda each: key.distance(each.key))
        if not each.key.is_emptier_than(key)
        for choice in ranking(space, each)
        # One that is wrong at 1000 but right at 1024 may serve 2048, and not 2000.
        if choice.place not in wrong or key.is_as_even_as(each.key)
    ]
    order += [each for each in space.choices if each.place not in dropped]
    return list({each.place: each for each in order}.values())
