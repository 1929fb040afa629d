"""What a search found, and the files that keep it.

A file is JSON: {"format": 1, "results": [...]}, with the fields of a `Result` in each item. The
cache, a user's `results`, a wheel and a pickle all hold this form, so every later release reads it.
"""

import fcntl
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from .._runtime.exports import Instance
from .keys import Key

FORMAT = 1


class Result(NamedTuple):
    function: str
    code: str  # the digest of the module's sources and options
    search: str  # the digest of the space, the key's names and the tolerances
    key: Key
    best: dict[str, Any]
    seconds: float | None
    has_reference: bool
    # The other candidates, by their places in the space.
    slower: list[int]  # The fastest is first.
    wrong: list[int]
    failed: list[int]
    instances: list[Instance]  # that a wheel needs for `best`

    @property
    def subject(self) -> tuple[str, str, str, str]:
        """A file has one result for each."""
        return self.function, self.code, self.search, self.key.text


_FIELD_TYPES = (str, str, str, dict, dict, int | float | None, bool, list, list, list, list)


def text_of(results: Iterable[Result]) -> str:
    """In a fixed order, with a line for each field, so that versions of a file merge."""
    items = []
    for result in sorted(results, key=lambda each: each.subject):
        fields = {**result._asdict(), "key": result.key._asdict()}
        lines = (f"   {json.dumps(name)}: {json.dumps(value)}" for name, value in fields.items())
        items.append("  {\n" + ",\n".join(lines) + "\n  }")
    return f'{{\n "format": {FORMAT},\n "results": [\n' + ",\n".join(items) + "\n ]\n}\n"


def parse(text: str | bytes, origin: str) -> list[Result]:
    """Raises ValueError."""
    if not text:  # A writer makes the file before it takes the lock.
        return []
    try:
        content = json.loads(text)
        if not (is_later := content["format"] > FORMAT):
            results = list(map(_result, _checked(content["results"], list)))
    except (ValueError, TypeError, LookupError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise damaged(origin, str(reason)) from None
    if is_later:
        raise ValueError(
            f"{origin} has format {content['format']}, and this release reads up to format "
            f"{FORMAT}; upgrade tvm-ffi-kernels"
        )
    return results


def damaged(origin: str, reason: str) -> ValueError:
    return ValueError(
        f"{origin} is damaged, or is no file of tuning results ({reason}); mend it or remove it"
    )


def _result(fields: Any) -> Result:
    named = zip(Result._fields, _FIELD_TYPES, strict=True)
    result = Result(*(_checked(_checked(fields, dict)[name], kind) for name, kind in named))
    key = Key(**fields["key"])
    for value, kind in zip(key, (str, dict, dict, dict), strict=True):
        _checked(value, kind)
    divided = [each for each in key.sizes.values() if isinstance(each, dict)]
    numbers = [each[measure] for each in divided for measure in ("up_to", "multiple_of")]
    for number in (*result.slower, *result.wrong, *result.failed, *numbers):
        _checked(number, int)
    return result._replace(key=key, instances=[_instance(*each) for each in result.instances])


def _instance(*fields: Any) -> Instance:
    instance = Instance(*map(_checked, fields, (int, str, str, str, list)))
    pairs = ((_checked(name, str), _checked(value, int | str)) for name, value in fields[-1])
    return instance._replace(arguments=tuple(pairs))


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{json.dumps(value):.60} has the wrong type")
    return value


def read(path: str) -> list[Result]:
    """Takes no lock, as a writer replaces the file whole."""
    try:
        with open(path, "rb") as file:
            return parse(file.read(), path)
    except FileNotFoundError:
        return []


def add(path: str, result: Result, keeps: Callable[[Result], bool]) -> Result:
    """Gives the file's result for this subject, which is an earlier one if it `keeps` that."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with _locked(path):
        results = {each.subject: each for each in read(path)}
        if (earlier := results.get(result.subject)) and keeps(earlier):
            return earlier
        temporary = f"{path}.{os.urandom(8).hex()}"
        try:
            with open(temporary, "w", encoding="utf-8") as file:
                file.write(text_of({**results, result.subject: result}.values()))
                file.flush()
                os.fchmod(file.fileno(), os.stat(path).st_mode)
                os.fsync(file.fileno())
            os.replace(temporary, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(temporary)
    return result


@contextmanager
def _locked(path: str) -> Iterator[None]:
    """The lock is on the file itself: its writers may share no cache, and it leaves no litter."""
    while True:
        with open(path, "ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                # The writer that held the lock has put another file there.
                if os.path.exists(path) and os.path.samestat(
                    os.stat(path), os.fstat(file.fileno())
                ):
                    yield
                    return
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # A child that was forked meanwhile shares it.
