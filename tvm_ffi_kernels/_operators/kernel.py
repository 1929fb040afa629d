"""A kernel as an operator sees it: what the caller passes, what is written and what is made."""

import copy
import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Literal, NamedTuple, Self

from .. import _core
from .._runtime.dims import parse_dims
from .._runtime.exports import Value
from .._runtime.signatures import EXTENT
from .._runtime.sizes import is_required_output
from .._runtime.templates import template_of
from .._signatures import Signature
from . import results

Writes = str | int | Iterable[str | int]

NUMBER = "int | float"  # The type of a scalar that differs between the instances of a template.

_EMPTY = inspect.Parameter.empty
_TENSOR = re.compile(r"(Tensor|list\[Tensor\])( \| None)?")
_SCALAR = re.compile(r"(bool|int|float|str|dtype|device|list\[(bool|int|float)\])( \| None)?")
_NUMBER = re.compile(r"^(bool|int|float|int \| float)( \| None)?$")


class Argument(NamedTuple):
    """A tensor comes from the caller, but for one that is `made` here or `returned` by C++.

    A `tuned` scalar is the tuner's to give.
    """

    name: str
    position: int  # Among the kernel's parameters; -1 for what it returns.
    type: str
    role: Literal["scalar", "read", "written", "made", "returned", "tuned"]
    access: str | None  # None for a scalar or a plain tensor.

    @property
    def optional(self) -> bool:
        return self.type.endswith(" | None")

    @property
    def is_list(self) -> bool:
        return self.type.startswith("list")


class Kernel:
    """Raises TypeError or ValueError for a function that cannot be an operator."""

    def __init__(self, function: _core.Function, writes: Writes = ()) -> None:
        self.function = function
        self.parameters = _with_roles(function, parameters_of(function), writes)
        self.name = function.__name__
        self.template = template_of(function)
        self.tuner = function._tuner
        names = self.template.names if self.template else ()
        self.template_names = tuple(name for name in names if name not in _tuned_names(function))
        self.keywords: Mapping[str, Value] = {}  # The template arguments that the call gives.
        self._narrowed: dict[_core.Function, Self] = {}
        self.signatures = function.signatures
        self.inputs = self._having("scalar", "read", "written")
        self._input_names = [each.name for each in self.inputs]
        self.tensors = self._having("read", "written")
        self.written = self._having("written")
        self.made = self._having("made")
        names = results.names_of(function)
        self.returned = tuple(Argument(name, -1, "Tensor", "returned", None) for name in names)
        self.returns_tuple = "result0" in names
        self.outputs = self.returned + self.made
        self.results = self.returned + self._having("written", "made")
        self.takes_lists = any(each.is_list for each in self.tensors)
        if not self.results:
            raise ValueError(
                f"op(): {self.name} writes nothing, so a compiler would drop the call; give it "
                "an Out parameter, or name the tensors that it writes in writes=[...]"
            )
        self._check_outputs_are_not_tuned()
        self.defaults = _trailing_defaults(self.signatures, self.inputs)
        self.size_inputs = self._named_by(self.parameters, self.inputs)
        # The scalars that may be left out, and that an output's shape names.
        self.default_sizes = self._named_by(
            self.made, self.inputs[len(self.inputs) - len(self.defaults) :]
        )
        self.number_types = self._number_types()
        # Each takes the operator's arguments. `bind` gives the inputs, and `arrange` the kernel's
        # arguments, with None for what is made or tuned.
        self.bind = self._function_giving(
            f"tfk_listed({each.name})" if _is_extent(self.signatures, each) else each.name
            for each in self.inputs
        )
        self.arrange = self._function_giving(
            "None" if each.role in ("made", "tuned") else each.name for each in self.parameters
        )

    def with_keywords(self, keywords: Mapping[str, Value]) -> Self:
        kernel = copy.copy(self)
        kernel.keywords = keywords
        return kernel

    def narrowed(self, concrete: _core.Function) -> Self:
        """The same roles, with only some instances of the template."""
        if concrete not in self._narrowed:
            self._check_instances(concrete)
            kernel = copy.copy(self)
            kernel.function, kernel.signatures = concrete, concrete.signatures
            kernel.template = kernel.tuner = None
            kernel.number_types = kernel._number_types()
            self._narrowed[concrete] = kernel
        return self._narrowed[concrete]

    def _check_outputs_are_not_tuned(self) -> None:
        """A graph has its shapes before any candidate has won."""
        tuned = _tuned_names(self.function)
        for signature, each in product(self.signatures, self.made if tuned else ()):
            inputs = [signature.parameters[one.position] for one in self.tensors]
            shown = {axis for one in inputs for axis in parse_dims(one.dims or "")}
            out = signature.parameters[each.position]
            names = [n for a in parse_dims(out.dims or "") if a not in shown for n in a.names]
            names += [str(out.dtype)] * all(one.dtype != out.dtype for one in inputs)
            if found := [name for name in names if name in tuned]:
                raise TypeError(
                    f"op(): the shape or dtype of {each.name} depends on {found[0]}, which is "
                    f"tuned; fix {found[0]}, or name {each.name} in writes=[...] and pass it"
                )

    def _check_instances(self, concrete: _core.Function) -> None:
        """An open template does not show the types that depend on its arguments."""
        for each, signature in product(self.parameters, concrete.signatures):
            actual = signature.parameters[each.position]
            if each.type.startswith(NUMBER) and not _NUMBER.fullmatch(actual.type):
                raise TypeError(
                    f"op(): {each.name} of {self.name} is {actual.type}, but a parameter whose "
                    "type depends on a template argument must be a tensor or a number"
                )
        if results.names_of(concrete) != tuple(each.name for each in self.returned):
            raise TypeError(
                f"op(): an instance of {self.name} returns {concrete.signatures[0].result}, which "
                "its template did not show; list one instance in functions=, beside the bare name"
            )

    def by_name(self, inputs: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self._input_names, inputs, strict=True))

    def python_signature(self) -> inspect.Signature:
        shown = list(self.function.__signature__.parameters.values())
        required = len(self.inputs) - len(self.defaults)
        parameters = [shown[each.position] for each in self.inputs]
        defaults = [_EMPTY] * required + list(self.defaults)
        return inspect.Signature(
            [
                each if default is _core.OMITTED else each.replace(default=default)
                for each, default in zip(parameters, defaults, strict=True)
            ]
            + [each for each in shown if each.kind == each.KEYWORD_ONLY]
        )

    def _named_by(
        self, tensors: Sequence[Argument], inputs: Sequence[Argument]
    ) -> tuple[Argument, ...]:
        """The integers among `inputs` that the dims of `tensors` name."""
        dims = (s.parameters[each.position].dims for s in self.signatures for each in tensors)
        names = {name for each in dims for axis in parse_dims(each or "") for name in axis.names}
        return tuple(each for each in inputs if each.type.startswith("int") and each.name in names)

    def _number_types(self) -> list[dict[str, str]]:
        """For each overload, the dtype of each scalar for which the library gives one."""
        found = []
        for export in self.function._exports:
            dtypes = [dtype for _, _, dtype, *_ in export.parameters]
            scalars = self._having("scalar")
            found.append({e.name: dtype for e in scalars if (dtype := dtypes[e.position])})
        return found

    def _having(self, *roles: str) -> tuple[Argument, ...]:
        return tuple(each for each in self.parameters if each.role in roles)

    def _function_giving(self, items: Iterable[str]) -> Callable[..., tuple[Any, ...]]:
        """A real function binds many times faster than `inspect`, and torch can trace it."""
        names = ", ".join(self._input_names)  # Identifiers, by inspect's check.
        function = eval(
            f"lambda {names}: ({''.join(f'{item}, ' for item in items)})", {"tfk_listed": _listed}
        )
        function.__qualname__ = self.name
        function.__defaults__ = self.defaults
        return function  # type: ignore[no-any-return]


def parameters_of(function: object) -> list[Argument]:
    """The parameters that all implementations share, before anything is known to be written."""
    if not isinstance(function, _core.Function):
        raise TypeError(f"op(): fn must be a kernel, got {type(function).__name__}")
    name, signatures = function.__name__, function.signatures
    if not signatures:
        raise TypeError(
            f"op(): {name} is exported by hand, so its parameters are unknown; export a C++ "
            "function that takes TensorView or typed parameters"
        )
    shown = function.__signature__.parameters.values()
    keywords = [each.name for each in shown if each.kind != each.KEYWORD_ONLY]
    parameters = []
    for i, keyword in enumerate(keywords):
        kind, access = _shared_type(function, i)
        kind += " | None" * (kind == "list[Tensor]" and _defaults_to_none(signatures, i))
        if keyword in _tuned_names(function):
            parameters.append(Argument(keyword, i, kind, "tuned", None))
        elif _TENSOR.fullmatch(kind):
            parameters.append(Argument(keyword, i, kind, "read", access))
        elif kind == EXTENT:
            parameters.append(Argument(keyword, i, "list[int]", "scalar", None))
        elif _SCALAR.fullmatch(kind) or _NUMBER.fullmatch(kind):
            parameters.append(Argument(keyword, i, kind, "scalar", None))
        else:
            raise TypeError(
                f"op(): {keyword} of {name} is {kind}, which cannot be kept in a graph; an "
                "operator takes tensors, numbers, lists of either, strings, dtypes and devices"
            )
    return parameters


def _tuned_names(function: _core.Function) -> tuple[str, ...]:
    return function._tuner.space.names if function._tuner else ()


def _defaults_to_none(signatures: Sequence[Signature], index: int) -> bool:
    """A typed list or optional can only default to empty, even if a template does not show it."""
    return all(
        one.access and (one.optional or one.type.startswith("list")) and one.default is not _EMPTY
        for one in (each.parameters[index] for each in signatures)
    )


def _shared_type(function: _core.Function, index: int) -> tuple[str, str | None]:
    """The type and access that all implementations have at one position."""
    template = template_of(function)
    found = {(p.type, p.access) for s in function.signatures for p in s.parameters[index:][:1]}
    if template and template.is_open:
        found = {(kind.replace("Any", NUMBER), access) for kind, access in found}
    if template and len(found) > 1:
        found = {(_NUMBER.sub(NUMBER + r"\2", kind), access) for kind, access in found}
    if len(found) > 1 or any(index >= len(each.parameters) for each in function.signatures):
        raise TypeError(
            f"op(): the implementations of {function.__name__} take different parameters; export "
            "each form under a name of its own"
        )
    return found.pop()


def _is_extent(signatures: Sequence[Signature], argument: Argument) -> bool:
    return signatures[0].parameters[argument.position].type == EXTENT


def _listed(extent: Any) -> Any:
    """A graph has one type for `grid` or `block`, which is a list."""
    return extent if isinstance(extent, (list, tuple)) or extent is _core.OMITTED else [extent]


def is_generic(dtype: str) -> bool:
    """Whether it stands for a template argument, as "T" does."""
    return _core.parse_dtype(dtype) is None


def _with_roles(
    function: _core.Function, parameters: list[Argument], writes: Writes
) -> tuple[Argument, ...]:
    writable = [each for each in parameters if each.role == "read" and each.access != "in"]
    named = set()
    for wanted in [writes] if isinstance(writes, str | int) else writes:
        found = [each for each in writable if wanted in (each.name, each.position)]
        if not found:
            names = ", ".join(each.name for each in writable) or "nothing"
            raise ValueError(
                f"op(): writes has {wanted!r}, but {function.__name__} can write {names}"
            )
        named.update(found)
    # Release 0.1.0 had listed instances, and passed an Out that only their arguments size.
    template = template_of(function)
    sizes = template.names if template and template.is_open else ()

    def with_role(each: Argument) -> Argument:
        if each in named or each.access == "inout":
            return each._replace(role="written")
        if each.access != "out":
            return each
        # A schema cannot tie the length of a list of results to that of an argument.
        unknown = each.is_list or any(
            _has_unknown_shape(one, each.position, sizes) for one in function.signatures
        )
        return each._replace(role="written" if unknown else "made")

    return tuple(map(with_role, parameters))


def _has_unknown_shape(signature: Signature, index: int, sizes: Iterable[str]) -> bool:
    parameters = list(signature.parameters)
    parameters[index] = replace(parameters[index], optional=False)
    return is_required_output(replace(signature, parameters=tuple(parameters)), index, sizes)


def _trailing_defaults(
    signatures: Sequence[Signature], inputs: Sequence[Argument]
) -> tuple[Any, ...]:
    """A scalar's default is left to C++. A tensor's counts only if it is empty."""
    defaults: list[Any] = []
    for each in reversed(inputs):
        found = [signature.parameters[each.position].default for signature in signatures]
        # The library refuses a call with no grid, which may follow parameters that have defaults.
        may_be_left = any(one is not _EMPTY for one in found) or _is_extent(signatures, each)
        if each.role == "scalar" and may_be_left:
            defaults.insert(0, _core.OMITTED)
        elif each.optional and (
            each.access == "out" or _defaults_to_none(signatures, each.position)
        ):
            defaults.insert(0, None)
        elif set(map(repr, found)) in ({"None"}, {"()"}, {"[]"}):
            defaults.insert(0, found[0])
        else:
            break
    return tuple(defaults)
