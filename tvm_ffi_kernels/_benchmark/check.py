"""One size's inputs, and the runs that decide whether the kernel is right on them.

A result is a value that is returned, or an argument that is written. Every run gets the very
arrays that `make_args` made, with their strides and aliases, and they are put back afterwards.
"""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._runtime.sizes import is_required_output
from .._runtime.templates import template_of
from .._signatures import Parameter, Signature
from . import arrays
from .compare import default_rtol, mismatch, where

_LINE_BYTES = 64


class _Value(NamedTuple):
    host: NDArray[Any]
    dtype: str | None  # None for a Python value


class _Run(NamedTuple):
    returned: list[Any]  # less the arguments that it wrote
    values: list[_Value | None]  # of those
    written: dict[int, _Value]  # the arrays that it changed, by their index in `Trial._arrays`
    lengths: dict[int, int]  # of the lists that stand for `Out` parameters, by their position


class Trial:
    """With no reference, `fn` stands in for it.

    Args:
        outs: The positions of the `Out` parameters that `arguments` skips, if those are known.
        wrapped: The kernel that `fn` calls, whose signatures hold for it.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        reference: Callable[..., Any] | None,
        arguments: tuple[Any, ...],
        outs: list[int] | None = None,
        wrapped: _core.Function | None = None,
    ) -> None:
        self.arguments = arguments
        self._known_outs = outs
        found = (each for each in arrays.leaves(arguments) if arrays.framework_of(each))
        self._arrays = list({id(each): each for each in found}.values())
        self._saved = [arrays.clone(each) for each in self._arrays]
        self._before = [_value_of(each) for each in self._arrays]
        self._expected: _Run | None = None
        self._take(fn, wrapped)
        self._has_reference = reference is not None
        self.reference = self._kernel({}) if reference is None else partial(reference, *arguments)

    def with_kernel(self, fn: Callable[..., Any], wrapped: _core.Function | None = None) -> Self:
        """For another kernel, with the same arguments and reference."""
        trial = copy.copy(self)
        trial._take(fn, wrapped)
        if (trial._passed_outs, trial._aliases) != (self._passed_outs, self._aliases):
            trial._expected = None
        return trial

    def _take(self, fn: Callable[..., Any], wrapped: _core.Function | None) -> None:
        arguments, self._fn = self.arguments, fn
        kernel = wrapped or fn
        self._signatures: Sequence[Signature] = (
            kernel.signatures if isinstance(kernel, _core.Function) else ()
        )
        self._updated: list[int] = []  # the arrays that are both read and written
        self._overwritten: list[int] = []  # those whose old values are not read
        self._required: dict[int, Any] = {}  # the outputs that the kernel cannot allocate
        self.bytes_moved = 0

        self._parameters = max((each.parameters for each in self._signatures), key=len, default=())
        self._outs = self._known_outs or []
        if self._known_outs is None:
            self._outs = _outputs_left_out(self._parameters, arguments)
        passed = [each for i, each in enumerate(self._parameters) if i not in self._outs]
        indices = {id(each): i for i, each in enumerate(self._arrays)}
        self._declared: dict[int, Parameter] = {}
        self._passed_outs: list[int] = []  # A kernel returns them.
        for parameter, argument in zip(passed, arguments, strict=False):
            for name, item in _named_items(parameter.name, argument):
                if (index := indices.get(id(item))) is not None:
                    self._passed_outs += [index] * (parameter.access == "out")
                    # An In that is also an inplace Out is updated, and must not be poisoned.
                    is_both = self._declared.get(index, parameter).access != parameter.access
                    access = "inout" if is_both else parameter.access
                    self._declared[index] = replace(parameter, name=name, access=access)
        # Likewise if they are two views of one memory. The Out then stands for both.
        self._aliases: set[int] = set()
        in_place = [i for i in self._declared_as("out") if self._declared[i].inplace]
        for out, read in product(in_place, self._declared_as("in")):
            if arrays.is_same_memory(self._arrays[out], self._arrays[read]):
                self._declared[out] = replace(self._declared[out], access="inout")
                self._aliases.add(read)

    @property
    def kernel(self) -> Callable[[], object]:
        """It allocates its results, as it would in use."""
        return self._kernel(self._required)

    @staticmethod
    def reset_for(trials: Sequence["Trial"]) -> Callable[[], None] | None:
        """Restores what their calls update. Without it a sort would time input that is sorted."""
        updated = sorted({i for each in trials for i in each._updated})
        return partial(trials[0]._restore, updated) if updated else None

    def put_back(self) -> None:
        self._restore(self._updated + self._overwritten)

    def expect(self) -> _Run:
        """Runs the reference, once."""
        self._expected = self._expected or self._run(self.reference)
        return self._expected

    def survey(self, rtol: float | None, atol: float | None) -> _Run:
        """Runs the kernel, to find out what it writes."""
        expected = self.expect()
        self._make_required_outputs(expected)
        first = self._run(self.kernel)
        declared = self._declared_as("out") + self._declared_as("inout")
        written = sorted({*expected.written, *first.written, *declared})
        if not written and not first.values:
            written = self._already_written(expected, rtol, atol)
        self._overwritten = [i for i in written if self._is_only_written(i, expected, rtol, atol)]
        self._updated = [i for i in written if i not in self._overwritten]
        results = [each for each in first.returned if arrays.framework_of(each)]
        whole = [each for i, each in enumerate(self._arrays) if i not in self._updated]
        self.bytes_moved = sum(map(arrays.distinct_bytes, whole + results)) + sum(
            2 * _changed_bytes(self._before[i], first.written[i], self._arrays[i])
            for i in self._updated
            if i in first.written
        )
        return first

    def check(self, rtol: float | None, atol: float | None) -> str | None:
        """What is wrong with the kernel's results, if anything."""
        expected, first = self.expect(), self.survey(rtol, atol)
        written = sorted(self._overwritten + self._updated)

        # A reference may return what the kernel writes in place.
        surplus = len(expected.values) - len(first.values)
        returned_instead = [i for i in written if i not in expected.written] if surplus else []
        if surplus != len(returned_instead):
            return f"it {_summary(first)}, but the reference {_summary(expected)}"
        in_place = [i for i in written if i not in returned_instead]
        wanted = self._results(expected, in_place)
        is_empty_call = not self._arrays and any(not arrays.leaves(e) for e in self.arguments)
        if not any(wanted) and not is_empty_call:
            return "neither it nor the reference returns or writes anything that can be compared"
        order = returned_instead + in_place
        labels = self._result_labels(first) + [self._label(i) for i in order]

        # Outputs are filled with two different values, since either could be the right answer.
        runs = [self._results(self._poisoned(turn, first), order) for turn in (0, 1)]
        if any(len(run) != len(wanted) for run in runs):
            return "its results differ from one call to the next"
        for label, want, *got in zip(labels, wanted, *runs, strict=True):
            if want and (fault := self._fault(got, want, rtol, atol)):
                return f"{label} {fault}"
        return None

    def _already_written(self, expected: _Run, rtol: float | None, atol: float | None) -> list[int]:
        """The outputs of a call that changed nothing: they held its results from an earlier run."""
        # Poison in an integer input could be taken for an index, and outputs tend to come last.
        floats = [i for i, a in enumerate(self._arrays[:-1]) if default_rtol([arrays.dtype_of(a)])]
        tried = floats + list(range(len(self._arrays)))[-1:]
        found = [i for i in tried if self._is_only_written(i, expected, rtol, atol)]
        return found[-len(expected.values) :] if expected.values else found

    def _declared_as(self, access: str) -> list[int]:
        return [i for i, each in self._declared.items() if each.access == access]

    def _fault(
        self, got: Sequence[_Value | None], want: _Value, rtol: float | None, atol: float | None
    ) -> str | None:
        first, second = got
        if first is None or second is None:
            return "is None, but the reference gives a value"
        if first.dtype and first.host.shape == second.host.shape == want.host.shape:
            one, other = (_poison(first.dtype, turn) for turn in (0, 1))
            held = np.isnan(first.host) if math.isnan(one) else first.host == one
            if (unwritten := held & (second.host == other)).any():
                return f"is not written in {where(unwritten)}"
        runs = [first] if first.dtype and _same_bits(first, second) else [first, second]
        faults = (self._mismatch(each, want, rtol, atol) for each in runs)
        return next(filter(None, faults), None)

    def _mismatch(
        self, got: _Value, want: _Value, rtol: float | None, atol: float | None
    ) -> str | None:
        if rtol is None and got.dtype is None and got.host.dtype.kind in "fc":
            # A Python float does not say in what precision it was calculated.
            inputs = default_rtol(map(arrays.dtype_of, self._arrays))
            rtol = max(inputs or default_rtol(["float32"]), default_rtol([want.dtype or ""]))
        elif rtol is None:
            rtol = default_rtol([got.dtype or ""])
            rtol = rtol and max(rtol, default_rtol([want.dtype or ""]))
        return mismatch(got.host, want.host, rtol, atol)

    def _kernel(self, outputs: dict[int, Any]) -> Callable[[], object]:
        arguments = list(self.arguments)
        named = {}
        for position in self._outs:
            if position <= len(arguments):
                arguments.insert(position, outputs.get(position))
            elif name := self._parameters[position].name:  # it follows a default
                named[name] = outputs.get(position)
        return partial(self._fn, *arguments, **named)

    def _make_required_outputs(self, expected: _Run) -> None:
        """Where the inputs do not give an output's shape, the reference's result does."""
        for position, model in self._by_output(expected, expected.returned).items():
            having = [each for each in self._signatures if position < len(each.parameters)]
            sizes = template.names if (template := template_of(self._fn)) else ()
            if _is_all_arrays(model) and is_required_output(having[0], position, sizes):
                dtypes = [str(each.parameters[position].dtype) for each in having]
                self._required[position] = _output_like(model, dtypes)

    def _run(self, call: Callable[[], object]) -> _Run:
        try:
            result = call()
        except Exception:
            self._restore(list(self._changed()))
            raise
        written = self._changed()
        skipped = [self._arrays[i] for i in (*written, *self._passed_outs)]
        returned = [] if result is None else arrays.leaves(result)
        returned = [each for each in returned if not any(each is other for other in skipped)]
        values = [None if each is None else _value_of(each) for each in returned]
        self._restore(list(written))
        return _Run(returned, values, written, self._list_lengths(result))

    def _list_lengths(self, result: object) -> dict[int, int]:
        if not isinstance(result, tuple | list):
            return {}
        is_one_list = len(self._outs) == 1 and all(map(arrays.framework_of, result))
        pairs = zip(self._outs[::-1], [result] if is_one_list else result[::-1], strict=False)
        return {
            position: len(item)
            for position, item in pairs
            if self._parameters[position].type.startswith("list") and isinstance(item, tuple | list)
        }

    def _by_output(self, run: _Run, items: Sequence[Any]) -> dict[int, Any]:
        """Shares out the last of `items`, which match `run.returned`, among the `Out`s."""
        found, end = {}, len(items)
        for position in reversed(self._outs):
            start = end - run.lengths.get(position, 1)
            if start < 0:
                break
            found[position] = list(items[start:end]) if position in run.lengths else items[start]
            end = start
        return found

    def _changed(self) -> dict[int, _Value]:
        now = ((i, _value_of(a)) for i, a in enumerate(self._arrays) if i not in self._aliases)
        return {i: value for i, value in now if not _same_bits(value, self._before[i])}

    def _results(self, run: _Run, arguments: list[int]) -> list[_Value | None]:
        return run.values + [run.written.get(i, self._before[i]) for i in arguments]

    def _restore(self, indices: list[int]) -> None:
        for i in indices:
            arrays.assign(self._arrays[i], self._saved[i])

    def _is_only_written(
        self, index: int, expected: _Run, rtol: float | None, atol: float | None
    ) -> bool:
        """By the signature, or else by whether the reference ignores the array's old values."""
        if index in self._declared and self._declared[index].access:
            return self._declared[index].access == "out"
        if not (self._has_reference or default_rtol([arrays.dtype_of(self._arrays[index])])):
            return False  # A kernel could take the poison for an index.
        compared = list(expected.written) if expected.values else [*expected.written, index]
        for turn in (0, 1):
            try:
                _fill(self._arrays[index], turn)
                with np.errstate(all="ignore"):
                    again = self._results(self._run(self.reference), compared)
            except Exception:  # the array is read-only, or the reference has read the poison
                return False
            pairs = zip(again, self._results(expected, compared), strict=False)
            if any(got and want and self._mismatch(got, want, rtol, atol) for got, want in pairs):
                return False
        return True

    def _poisoned(self, turn: int, first: _Run) -> _Run:
        for i in self._overwritten:
            _fill(self._arrays[i], turn)
        return self._run(self._kernel(self._required | self._poisoned_outputs(turn, first)))

    def _poisoned_outputs(self, turn: int, first: _Run) -> dict[int, Any]:
        """Poisoned copies of the kernel's results, to pass as its `Out` parameters.

        The rest are freed, so a wrapper that allocates its own outputs is likely to get them.
        """
        twins = [
            arrays.writable_like(each) if arrays.framework_of(each) else None
            for each in first.returned
        ]
        for twin in twins:
            if twin is not None:
                _fill(twin, turn)
        outputs = self._by_output(first, twins)
        return {position: each for position, each in outputs.items() if _is_all_arrays(each)}

    def _result_labels(self, run: _Run) -> list[str]:
        count = len(run.values)
        labels = ["the result"] if count == 1 else [f"result {i + 1}" for i in range(count)]
        for position, indices in self._by_output(run, range(count)).items():
            for name, i in _named_items(self._parameters[position].name, indices):
                labels[i] = name or labels[i]
        return labels

    def _label(self, index: int) -> str:
        if index in self._declared and (name := self._declared[index].name):
            return name
        holders = (
            position
            for position, argument in enumerate(self.arguments, 1)
            if any(each is self._arrays[index] for each in arrays.leaves(argument))
        )
        return f"argument {next(holders)}"


def _outputs_left_out(parameters: Sequence[Parameter], arguments: Sequence[Any]) -> list[int]:
    """The positions of the `Out` parameters, unless the arguments include the outputs."""
    outs = [i for i, each in enumerate(parameters) if each.access == "out"]
    if not outs or len(arguments) <= outs[0] or not _is_all_arrays(arguments[outs[0]]):
        return outs
    inputs = [each for each in parameters if each.access != "out"]
    return outs if len(arguments) <= len(inputs) and "Tensor" in inputs[outs[0]].type else []


def _is_all_arrays(value: object) -> bool:
    return all(map(arrays.framework_of, arrays.leaves(value)))


def _named_items(name: str | None, value: Any) -> list[tuple[str | None, Any]]:
    if not isinstance(value, tuple | list):
        return [(name, value)]
    return [(name and f"{name}[{i}]", item) for i, item in enumerate(value)]


def _output_like(model: Any, dtypes: list[str]) -> Any:
    if isinstance(model, list):
        return [_output_like(each, dtypes) for each in model]
    is_open = any(_core.parse_dtype(each) is None for each in dtypes)  # such as "T"
    dtype = arrays.dtype_of(model)
    return arrays.empty_like(model, dtype if is_open or dtype in dtypes else dtypes[0])


def _summary(run: _Run) -> str:
    values, written = len(run.values), len(run.written)
    return f"returns {values} value{'s' * (values != 1)} and changes {written} of its arguments"


def _value_of(value: Any) -> _Value:
    return _Value(
        arrays.to_host(value), arrays.dtype_of(value) if hasattr(value, "dtype") else None
    )


def _same_bits(one: _Value, other: _Value) -> bool:
    ours, theirs = (each.host.reshape(-1).view(np.uint8) for each in (one, other))
    return one.host.shape == other.host.shape and np.array_equal(ours, theirs)


def _changed_bytes(before: _Value, after: _Value, array: Any) -> int:
    """In whole cache lines. A kernel may update one row of a large array, and touch no other."""
    size = before.host.size
    old, new = (each.host.reshape(size, 1).view(np.uint8) for each in (before, after))
    total = arrays.distinct_bytes(array)
    starts = np.arange(0, size, max(1, _LINE_BYTES * size // total))
    lines = np.logical_or.reduceat((old != new).any(axis=1), starts)
    return int(np.diff(starts, append=size)[lines].sum()) * total // size


def _poison(dtype: str, turn: int) -> float:
    """Values that every dtype of the kind holds exactly."""
    if dtype == "bool":
        return (True, False)[turn]
    if dtype == arrays.PACKED_FP4:
        return (-6, 4)[turn]
    return (math.nan if default_rtol([dtype]) else 113, 64)[turn]


def _fill(array: Any, turn: int) -> None:
    arrays.fill(array, _poison(arrays.dtype_of(array), turn))
