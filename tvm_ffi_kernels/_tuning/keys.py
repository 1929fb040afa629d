"""Which calls share a winner.

The native side keeps an answer under the parts of a call that `Keys.layout` names. So two calls
that agree in those must get the same key from `Keys.of`.
"""

import json
import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from .. import _core
from .._runtime.dims import BATCH, is_pointer, parse_dims
from .._runtime.exports import OUT, Export
from .._runtime.sizes import Sizes
from .._runtime.templates import template_of
from .._runtime.templates.deduction import is_always_there, sources_of
from .._runtime.templates.template import KeyLayout, KeySize
from .._runtime.templates.values import simple_default
from .calls import Call, fitting
from .space import Space, is_tensor, scalar_positions

SIMULATOR = "simulator"
_LARGEST_DIVISOR = 256
_KEY_TYPES = {"bool", "int", "float", "str", "Any", "None"}


class Key(NamedTuple):
    """Results files hold these fields."""

    device: str  # such as "cuda: NVIDIA H100"
    dtypes: dict[str, str]
    arguments: dict[str, Any]  # of the template
    sizes: dict[str, Any]  # each an exact value, or as `rounded` gives it

    @property
    def text(self) -> str:
        return json.dumps(self, sort_keys=True)

    def __str__(self) -> str:
        values = (
            f"{name}<={value['up_to']}" if isinstance(value, dict) else f"{name}={value}"
            for name, value in (self.arguments | self.sizes).items()
        )
        return ", ".join([*dict.fromkeys(self.dtypes.values()), *values])

    def distance(self, other: "Key") -> tuple[bool, bool, float, float]:
        def apart(measure: str) -> float:
            names = self.sizes.keys() & other.sizes.keys()
            return sum(_apart(self.sizes[name], other.sizes[name], measure) for name in names)

        is_other_instance = (self.dtypes, self.arguments) != (other.dtypes, other.arguments)
        return is_other_instance, self.device != other.device, apart("up_to"), apart("multiple_of")

    def is_emptier_than(self, other: "Key") -> bool:
        """Whether a size is 0 here and not there, so that its check says nothing about `other`."""
        return any(
            size == rounded(0) != other.sizes.get(name) or (size == 0 and name not in other.sizes)
            for name, size in self.sizes.items()
        )

    def is_as_even_as(self, other: "Key") -> bool:
        """Whether each power of two that divides one of its sizes divides this one's too."""
        return all(
            _measure(self.sizes.get(name, 1), "multiple_of") >= _measure(size, "multiple_of")
            for name, size in other.sizes.items()
        )


def rounded(size: int) -> dict[str, int]:
    """As Rounded in csrc/python/call_table.h."""
    if size <= 0:
        return {"up_to": 0, "multiple_of": _LARGEST_DIVISOR}
    return {"up_to": 1 << (size - 1).bit_length(), "multiple_of": math.gcd(size, _LARGEST_DIVISOR)}


def _measure(size: Any, measure: str) -> float:
    if isinstance(size, int):
        return abs(size) if measure == "up_to" else math.gcd(size, _LARGEST_DIVISOR)
    return float(size[measure]) if isinstance(size, dict) else 0


def _apart(one: Any, other: Any, measure: str) -> float:
    if not isinstance(one, int | dict):
        return float(one != other)
    return abs(math.log2(max(_measure(one, measure), 0.5) / max(_measure(other, measure), 0.5)))


class Keys:
    """Raises TypeError if `listed` has a name that is no size or scalar of the function."""

    def __init__(
        self, function: _core.Function, space: Space, listed: Sequence[str] | None
    ) -> None:
        self._function, self._template = function, template_of(function)
        self._space, self._listed = space, listed
        self._scalars = scalar_positions(function)
        self._open = self._template.names if self._template else ()
        exports = function._exports
        self._places = {each.handle: self._places_in(each) for each in exports}
        sizes = [name for places in self._places.values() for name in places]
        scalars = [
            name
            for name, at in self._scalars.items()
            if all(
                {*p.type.split(" | ")} <= _KEY_TYPES for e in exports for p in e.parameters[at:][:1]
            )
        ]
        known = [n for n in dict.fromkeys([*sizes, *scalars, *self._open]) if n not in space.names]
        for name in listed or ():
            if name not in known:
                what = (
                    "tuned" if name in space.names else f"no size or scalar of {function.__name__}"
                )
                raise TypeError(
                    f"autotune(): key has {name!r}, which is {what}; it can have "
                    f"{', '.join(known) or 'nothing'}"
                )

    def layout(self) -> KeyLayout:
        exports = self._function._exports
        layout = self._template.key_layout() if self._template else KeyLayout()
        tensors = {i for e in exports for i, p in enumerate(e.parameters) if is_tensor(p)}
        sizes = set(layout.sizes[layout.num_tensors :])
        # A call that passes a tuned scalar must come here, to be refused.
        exact = (*self._space.positions, *(self._listed or ()))
        sizes |= {KeySize(self._scalars[name]) for name in exact if name in self._scalars}
        for by_name in self._places.values():
            sizes.update(*by_name.values())
        return layout._replace(
            sizes=(*map(KeySize, sorted(tensors)), *sorted(sizes)), num_tensors=len(tensors)
        )

    def of(self, call: Call, is_simulated: bool) -> tuple[Key, Export | None]:
        """Also the overload that the key is from, unless none takes the call."""
        device = SIMULATOR if is_simulated else _model(_device(call))
        key = Key(device, {}, self._given(call), {})
        if not (found := fitting(self._function, call, self._space.names)):
            return key, None
        export, sizes = found
        for position, name in enumerate(_names(export)):
            if (tensor := call.tensor(position)) and not self._follows_inputs(export, position):
                key.dtypes[name] = str(tensor.dtype)
        for name, size in self._sizes(export, call, sizes):
            if type(size) is not int:  # unknown, or a tracer's symbol
                continue
            if name in self._open:
                key.arguments[name] = size
            elif self._listed is None:
                key.sizes[name] = rounded(size)
            elif name in self._listed or size == 0:  # An empty call checks nothing for the others.
                key.sizes[name] = size
        for name in self._listed or ():
            if name in export.keywords and name in self._scalars:
                value = call.scalar(export, self._scalars[name])
                key.sizes[name] = value if isinstance(value, int | float | str) else None
        return key, export

    def _given(self, call: Call) -> dict[str, Any]:
        """The template arguments that no tensor gives, unless they are the defaults."""
        if not (template := self._template):
            return {}
        return {
            name: value
            for name, value in template.given(call.keywords).items()
            if name not in template.deduced
            and value != simple_default(template.parameters[name], {})
        }

    def _follows_inputs(self, export: Export, position: int) -> bool:
        """Whether it is an Out whose dtype is settled, so that passing it changes nothing."""

        def inputs(each: Export) -> list[str | None]:
            return [parameter.dtype for parameter in each.parameters if parameter.access != OUT]

        out = export.parameters[position]
        if out.access != OUT or out.optional:
            return False
        rivals = (e for e in self._function._exports if inputs(e) == inputs(export))
        dtypes = {parameter.dtype for e in rivals for parameter in e.parameters[position:][:1]}
        return len(dtypes) == 1 and (out.dtype not in self._open or out.dtype in inputs(export))

    def _sizes(self, export: Export, call: Call, sizes: Sizes) -> Iterator[tuple[str, Any]]:
        for name, places in self._places[export.handle].items():
            if name.isidentifier() and (size := sizes.value(name)) is not None:
                yield name, size
                continue
            # Batch axes, an axis with no name, or a formula that cannot be solved.
            tensors = ((call.tensor(each.position), each) for each in places)
            found = [(t.shape, each) for t, each in tensors if t and len(t.shape) >= -each.axis]
            for shape, (_, axis, is_leading, _) in found[:1]:
                yield name, math.prod(shape[: len(shape) + axis]) if is_leading else shape[axis]

    def _places_in(self, export: Export) -> dict[str, list[KeySize]]:
        """For each size, the parts of a call that decide it. Rounding keeps 0 apart."""
        places: dict[str, list[KeySize]] = {}
        axes = [parse_dims(each.dims or "") for each in export.parameters]
        names = (name for dims in axes for axis in dims for name in sorted(axis.names))
        for name in dict.fromkeys(each for each in names if each not in self._space.names):
            sources = sorted(sources_of(export, frozenset([name])))
            is_bare = all(not axis or axes[at][axis].name == name for at, axis in sources)
            sources.sort(key=lambda s: not (s.axis and name in axes[s.position][s.axis].names))
            places[name] = [KeySize(*each, False, is_bare) for each in sources]
        is_batch_known = False
        for at, (name, parameter) in enumerate(zip(_names(export), export.parameters, strict=True)):
            if is_pointer(parameter.dims):
                places[f"{name}.size"] = [KeySize(at, 0, True, True)]
            elif is_tensor(parameter) and not parameter.access:
                places[f"{name}.rows"] = [KeySize(at, -1, True, True)]
                places[f"{name}.columns"] = [KeySize(at, -1, False, True)]
            elif axes[at] and axes[at][0].name == BATCH:
                place = KeySize(at, 1 - len(axes[at]), True, True)
                if is_always_there(parameter) and not is_batch_known:
                    places[BATCH], is_batch_known = [place], True
                elif not is_batch_known:
                    places.setdefault(BATCH, []).append(place)
            for index, axis in enumerate(axes[at], -len(axes[at])):
                if axis.name == "_":
                    places[f"{name}.shape[{index}]"] = [KeySize(at, index, False, True)]
        for name in places.keys() & set(self._listed or ()):
            places[name] = [each._replace(is_rounded=False) for each in places[name]]
        return places


def _names(export: Export) -> list[str]:
    return [name or f"arg{i}" for i, name in enumerate(export.keywords, 1)]


def _device(call: Call) -> str:
    tensors = filter(None, map(call.tensor, range(len(call.facts))))
    devices = [str(each.device) for each in tensors if each.device]
    return max(devices, key=lambda each: each != "cpu", default=call.device or "cpu")


@cache
def _model(device: str) -> str:
    kind, _, index = device.partition(":")
    if kind == "cuda":
        from .._machine.devices import read_driver

        names = driver.names if (driver := read_driver()) else ()
        return f"cuda: {next(iter(names[int(index or 0) :]), 'unknown')}"
    with open("/proc/cpuinfo", encoding="utf-8", errors="replace") as info:
        lines = (line for line in info if line.startswith(("model name", "CPU part")))
        return f"cpu: {' '.join(next(lines, ': unknown').partition(':')[2].split())}"
