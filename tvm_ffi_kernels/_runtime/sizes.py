"""The named sizes of a call, worked out with no data, as tfk/support/sizes.h does with it.

A size may be symbolic. Those are never compared here, because a compiler would then specialise on
them. The library checks every size again when it runs.
"""

import contextlib
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._signatures import Parameter, Signature
from .dims import (
    BATCH,
    NAME,
    UNSOLVABLE,
    Axis,
    NoSizeError,
    evaluate,
    is_negative,
    is_pointer,
    parse_dims,
    solve,
)

TEMPLATE_ARGUMENT = "a template argument"

Shape = tuple[Any, ...]

# The library checks these axes at once, and any other when all the tensors have been seen.
_PLAIN = re.compile(
    rf"\d+|(0*[1-9]\d*\*{NAME.pattern}|{NAME.pattern}(\*0*[1-9]\d*)?)([+-]\d+)?",
)


class _Seen(NamedTuple):
    """One axis of an argument."""

    parameter: str
    shape: Shape
    place: int
    axis: Axis

    @property
    def size(self) -> Any:
        return self.shape[self.place]


class Sizes:
    """Call `give` and `learn` in the order of the parameters, then `settle`, then the rest."""

    def __init__(self, function: str) -> None:
        self._function = function
        self._values: dict[str, Any] = {}
        self._origins: dict[str, str] = {}
        self._lenient: dict[str, Any] = {}
        self._waiting: list[_Seen] = []
        self._open: dict[str, _Seen] = {}  # By text, the axes whose names stayed unknown.

    def give(self, name: str, value: Any, origin: str) -> None:
        """`origin` is what an error shows in brackets: "from n", or TEMPLATE_ARGUMENT."""
        self._values[name], self._origins[name] = value, origin

    def give_leniently(self, name: str, value: int) -> None:
        """A template argument that counts only if no tensor shows the name."""
        self._lenient[name] = value

    def value(self, name: str) -> Any:
        return self._values.get(name)

    def learn(self, parameter: str, dims: str, shape: Shape) -> None:
        if is_pointer(dims):
            return
        shape, axes = tuple(shape), parse_dims(dims)
        has_batch = bool(axes) and axes[0].name == BATCH
        axes = axes[has_batch:]
        first = len(shape) - len(axes)
        if first < 0 or (first and not has_batch):
            count = "at least " * has_batch + f"{len(axes)} ax{'is' if len(axes) == 1 else 'es'}"
            raise self._refusal(parameter, shape, f'"{dims}" needs {count}')
        if has_batch:
            if BATCH not in self._values:
                self.give(BATCH, shape[:first], f"from {parameter}")
            batch = self._values[BATCH]
            if len(batch) != first or any(map(differ, shape, batch)):
                raise self._refusal(parameter, shape, self._origin(BATCH))
        for place, axis in enumerate(axes, first):
            if axis.name != "_":
                seen = _Seen(parameter, shape, place, axis)
                if axis.name or _PLAIN.fullmatch(axis.text):
                    self._match(seen)
                else:
                    self._waiting.append(seen)

    def settle(self) -> None:
        """Solves and checks the formulas."""
        unsolved = self._solve()
        for name, value in self._lenient.items():
            if name not in self._values:
                self.give(name, value, TEMPLATE_ARGUMENT)
                unsolved = self._solve()
        self._open = {}
        for seen in unsolved:
            for earlier in self._open.values():
                self._compare(seen, earlier)
            self._open.setdefault(seen.axis.text, seen)
        self._waiting = list(self._open.values())

    def forget(self, names: frozenset[str]) -> None:
        """Lets `names` bind anew, for the next position of the lists."""
        for name in names:
            self._values.pop(name, None)
        self._waiting = [seen for seen in self._waiting if not seen.axis.names & names]

    def infer(self, parameter: str, dims: str) -> Shape:
        """The shape of an output. Raises TypeError if it must be passed."""
        shape: list[Any] = []
        for axis in parse_dims(dims):
            if axis.name == BATCH and BATCH in self._values:
                shape += self._values[BATCH]
            elif axis.text in self._open:
                shape.append(self._open[axis.text].size)
            elif (size := self._size(parameter, dims, axis)) is not None:
                shape.append(size)
            else:
                raise TypeError(
                    f"{self._function}(): {parameter.partition('[')[0]} must be passed, as no "
                    f'other argument gives the size of "{axis.text}"'
                )
        return tuple(shape)

    def _size(self, parameter: str, dims: str, axis: Axis) -> Any:
        if axis.name in ("_", BATCH):
            return None
        try:
            value = evaluate(axis.formula, self._values)
            if not value.unknown and is_negative(value.offset):
                raise NoSizeError
        except NoSizeError as error:
            origins = ", and ".join(self._origins_in(axis))
            raise ValueError(
                f'{self._function}(): {parameter} cannot have shape "{dims}"'
                f"{origins and f' when {origins}'}{error}"
            ) from None
        return None if value.unknown else value.offset

    def _solve(self) -> list[_Seen]:
        """Gives the axes that could not be checked."""
        while True:
            count = len(self._values)
            unsolved = [seen for seen in self._waiting if not self._match(seen)]
            if len(self._values) == count:
                return unsolved

    def _match(self, seen: _Seen) -> bool:
        """Checks an axis, and learns its one unknown. False if too little is known."""
        origin = f"from {seen.parameter}, axis {seen.place}"
        if seen.axis.name and seen.axis.name not in self._values:
            self.give(seen.axis.name, seen.size, origin)
            return True
        try:
            value = evaluate(seen.axis.formula, self._values)
        except NoSizeError as error:
            raise self._mismatch(seen, str(error)) from None
        if value is UNSOLVABLE:
            return False
        if value.unknown:
            try:
                solution = solve(value, seen.size)
                # A division within the formula may still leave a remainder.
                evaluate(seen.axis.formula, {**self._values, value.unknown: solution})
            except NoSizeError:
                raise self._mismatch(seen) from None
            self.give(value.unknown, solution, origin)
        elif differ(seen.size, value.offset):
            raise self._mismatch(seen)
        return True

    def _compare(self, seen: _Seen, earlier: _Seen) -> None:
        text, other = seen.axis.text, earlier.axis.text
        shared = [name for name in self._unknown(seen.axis) if name in earlier.axis.names]
        if text == other and differ(seen.size, earlier.size):
            reason = f'"{text}" is {earlier.size} (from {earlier.parameter}, axis {earlier.place})'
            raise self._refusal(seen.parameter, seen.shape, reason)
        if text != other and shared:
            raise ValueError(
                f'{self._function}(): "{text}" of {seen.parameter} cannot be checked against '
                f'"{other}" of {earlier.parameter}, as no argument gives "{shared[0]}"; make it '
                "an integer parameter"
            )

    def _unknown(self, axis: Axis) -> list[str]:
        return [name for name in NAME.findall(axis.text) if name not in self._values]

    def _mismatch(self, seen: _Seen, ending: str = "") -> ValueError:
        rule = [] if seen.axis.name else [f"axis {seen.place} must be {seen.axis.text}"]
        reason = ", and ".join(rule + self._origins_in(seen.axis))
        return self._refusal(seen.parameter, seen.shape, reason + ending)

    def _refusal(self, parameter: str, shape: Shape, reason: str) -> ValueError:
        return ValueError(f"{self._function}(): {parameter} has shape {shape}, but {reason}")

    def _origins_in(self, axis: Axis) -> list[str]:
        names = dict.fromkeys(NAME.findall(axis.text))
        return [self._origin(name) for name in names if name in self._values]

    def _origin(self, name: str) -> str:
        return f'"{name}" is {self._values[name]} ({self._origins[name]})'


def differ(size: Any, expected: Any) -> bool:
    """Whether two sizes are known to differ, which a symbolic one never is."""
    return isinstance(size, int) and isinstance(expected, int) and size != expected


def is_typed_list(parameter: Parameter) -> bool:
    return bool(parameter.access) and parameter.type.startswith("list")


def size_names(parameter: Parameter) -> frozenset[str]:
    """The names in its dims string, and BATCH."""
    axes = () if is_pointer(parameter.dims) else parse_dims(parameter.dims or "")
    return frozenset().union(*({BATCH} if axis.name == BATCH else axis.names for axis in axes))


def list_only_names(signature: Signature, given: Iterable[str] = ()) -> frozenset[str]:
    """The names that bind anew at each position of the lists. `given` names template arguments."""
    in_lists: set[str] = set()
    elsewhere: set[str | None] = {*given}
    for each in signature.parameters:
        if each.type.startswith("int"):
            elsewhere.add(each.name)
        (in_lists if is_typed_list(each) else elsewhere).update(size_names(each))
    return frozenset(in_lists - elsewhere)


def is_required_output(signature: Signature, index: int, given: Iterable[str] = ()) -> bool:
    """Whether an Out must be passed, because the arguments that must be cannot give its shape.

    `given` names the template arguments.
    """
    given = list(given)
    sizes, list_only = Sizes(""), list_only_names(signature, given)
    shown: set[str] = set()

    def learn(parameter: Parameter) -> None:
        # NaN stands for any size: it survives arithmetic and, being no int, is never compared.
        dims = parameter.dims or ""
        sizes.learn("", dims, (math.nan,) * sum(axis.name != BATCH for axis in parse_dims(dims)))
        shown.update(size_names(parameter))

    def can_be_made(parameter: Parameter) -> bool:
        try:
            with contextlib.suppress(ValueError):
                sizes.settle()
            sizes.infer("", parameter.dims or "")
        except (TypeError, ValueError):
            return False
        return not is_typed_list(parameter) or bool(size_names(parameter) & list_only & shown)

    for name in given + [each.name for each in signature.parameters if each.type == "int"]:
        sizes.give(str(name), math.nan, "")
    for each in signature.parameters:
        if each.access in ("in", "inout") and not each.optional:
            learn(each)
    for i, each in enumerate(signature.parameters):
        if each.access != "out" or each.optional:
            continue
        required = not can_be_made(each)
        if i == index:
            return required
        if required:
            learn(each)
    return False
