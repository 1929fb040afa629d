"""Matches a backward's parameters to its forward by name, and calls it, for either framework."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol

from .. import _core
from .instances import shared_keywords
from .kernel import Argument, Kernel, is_generic, parameters_of

_PREFIX = "grad_"
_FLOATING = ("float", "bfloat", "complex")


class Tape(Protocol):
    """What a framework has recorded of one forward call. Each method takes a forward's name."""

    def value(self, name: str) -> Any:
        """A saved tensor, a scalar, or a template argument; None if the instance lacks that."""

    def gradient(self, name: str) -> Any:
        """The gradient of a result; zeros if it has none."""

    def blank(self, name: str, zeroed: bool) -> Any:
        """A new tensor like an input."""

    def copy(self, tensor: Any) -> Any:
        """A copy that the backward's kernel may write."""

    def shape(self, name: str) -> tuple[Any, ...]: ...

    def launch(self, inputs: list[Any], keywords: Mapping[str, Any]) -> Mapping[str, Any]:
        """Runs the backward's kernel, and gives its results by name."""


class _Feed(NamedTuple):
    """Where one argument of the backward comes from."""

    source: Literal["value", "gradient", "gradient copy", "empty", "zeros"]
    name: str
    optional: bool = False


class Backward:
    """Raises TypeError or ValueError unless every parameter of `function` matches `forward`."""

    def __init__(self, forward: Kernel, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(
                f"op(): backward must be a kernel or a callable, got {type(function).__name__}"
            )
        if lists := [each.name for each in forward.tensors if each.is_list]:
            raise TypeError(f"op(): {lists[0]} is a list, so {forward.name} cannot have a backward")
        if both := {e.name for e in forward.returned} & {e.name for e in forward.parameters}:
            raise ValueError(
                f"op(): to a backward, {min(both)} is what {forward.name} returns; rename the "
                "parameter that has this name"
            )
        self.forward = forward
        self.function = function
        self.kernel: Kernel | None = None
        self._keywords: list[str] = []
        # If the backward is itself an operator, its results are matched by name, not by order.
        inner = getattr(function, "_kernel", None)
        self._inner = self._checked(inner) if isinstance(inner, Kernel) else None
        if self._inner and self._inner.written:
            raise TypeError("op(): backward is an operator that writes in place; pass its kernel")
        if isinstance(function, _core.Function):
            self.kernel = self._as_kernel(function)
            self.feeds = [self._feed_of(each) for each in self.kernel.inputs]
        else:
            self.feeds = [self._match(name) for name in self._python_parameters()]
        kernel = self.kernel or self._inner
        self.shared = shared_keywords(forward, kernel) if kernel else []
        self.named = {feed.name for feed in self.feeds if feed.source == "value"}
        # The forward's template arguments that the backward takes.
        self.taken = [n for n in _template_names(forward) if n in self.named or n in self.shared]
        # The forward's results whose gradients the backward takes.
        self.follows = {feed.name for feed in self.feeds if feed.source.startswith("gradient")}
        if not self.follows:
            raise ValueError(f"op(): backward takes no gradient; name {_names(forward.results)}")

    def run(self, tape: Tape, needed: Collection[str]) -> dict[str, Any]:
        """The gradients of the `needed` inputs, None for zero. One that it lacks is left out."""
        arguments = [_fetch(feed, tape, needed) for feed in self.feeds]
        shared = {name: value for name in self.shared if (value := tape.value(name)) is not None}
        if self.kernel:
            results = tape.launch(arguments, shared)
            found = {name.removeprefix(_PREFIX): value for name, value in results.items()}
        else:
            count = len(arguments) - len(self._keywords)
            keywords = dict(zip(self._keywords, arguments[count:], strict=True))
            found = self._name_results(self.function(*arguments[:count], **keywords, **shared))
        # The kernel overwrites an Out, so the gradient of its old value is zero.
        found |= {each.name: None for each in self.forward.written if each.access == "out"}
        gradients = {name: found[name] for name in needed if name in found}
        for name, gradient in gradients.items():
            if gradient is not None:
                self.check_shape(name, gradient, tape.shape(name))
        return gradients

    def check_shape(self, name: str, gradient: Any, expected: tuple[Any, ...]) -> None:
        shape = getattr(gradient, "shape", None)
        if shape is None or tuple(shape) != expected:
            what = type(gradient).__name__ if shape is None else f"shape {tuple(shape)}"
            raise ValueError(
                f"{self.forward.name}(): backward gave {what} for grad_{name}, but {name} has "
                f"shape {tuple(expected)}"
            )

    def _match(self, name: str) -> _Feed:
        forward = self.forward
        values = [
            each.name for each in forward.parameters + forward.returned if each.role != "tuned"
        ]
        values += _template_names(forward)
        is_value = name in values
        is_gradient = any(name == _PREFIX + each.name for each in forward.results)
        if is_value and is_gradient:
            raise ValueError(
                f"op(): backward's {name} could be a gradient or the parameter of {forward.name}; "
                "rename that parameter"
            )
        if not is_value and not is_gradient:
            raise ValueError(
                f"op(): backward takes {name}, which matches nothing of {forward.name}; it can "
                f"take {', '.join(values)}, {_names(forward.results)}"
            )
        return _Feed("value", name) if is_value else _Feed("gradient", name.removeprefix(_PREFIX))

    def _as_kernel(self, function: _core.Function) -> Kernel:
        """An optional Out is passed rather than made, so that it can be left out if not needed."""
        read = {_PREFIX + each.name for each in self.forward.tensors if each.role == "read"}
        writes = [
            each.name
            for each in parameters_of(function)
            if (each.access == "out" and each.optional)
            or (each.role == "read" and not each.access and each.name in read)
        ]
        return self._checked(Kernel(function, writes))

    def _checked(self, kernel: Kernel) -> Kernel:
        for each in kernel.results:
            if not any(each.name == _PREFIX + one.name for one in self.forward.tensors):
                raise ValueError(
                    f"op(): backward writes {each.name}, which matches no input of "
                    f"{self.forward.name}; it can write {_names(self.forward.tensors)}"
                )
        return kernel

    def _feed_of(self, argument: Argument) -> _Feed:
        if argument.role != "written":
            return self._match(argument.name)
        name = argument.name.removeprefix(_PREFIX)
        if argument.access == "out":
            return _Feed("empty", name, argument.optional)
        if any(name == each.name for each in self.forward.written):
            return _Feed("gradient copy", name)
        return _Feed("zeros", name, argument.optional)

    def _python_parameters(self) -> list[str]:
        bound = self.function.keywords if isinstance(self.function, partial) else {}
        names = []
        for name, each in inspect.signature(self.function).parameters.items():
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                raise ValueError(f"op(): backward takes {each}; name each thing that it needs")
            # An operator's keyword-only parameters are its template's.
            if name not in bound and not (self._inner and each.kind == each.KEYWORD_ONLY):
                names.append(name)
                self._keywords += [name] * (each.kind == each.KEYWORD_ONLY)
        return names

    def _name_results(self, results: Any) -> dict[str, Any]:
        """Matches a callable's results to inputs by their count.

        Each list of inputs below contains the one before it, so two of one length are the same.
        """
        results = results if isinstance(results, tuple | list) else [results]
        if self._inner:
            names = (each.name.removeprefix(_PREFIX) for each in self._inner.made)
            return dict(zip(names, results, strict=True))
        forward = self.forward
        floating = [each for each in forward.tensors if _may_be_floating(forward, each)]
        read = [each for each in floating if each.role == "read"]
        for inputs in (read, floating, forward.tensors, forward.inputs):
            if len(inputs) == len(results):
                return {each.name: result for each, result in zip(inputs, results, strict=True)}
        raise ValueError(
            f"{forward.name}(): backward must return {_names(floating)}, with None for zero, but "
            f"it returned {len(results)} value{'s' * (len(results) != 1)}"
        )


def no_backward(kernel: Kernel) -> str:
    return f"{kernel.name}() has no backward, so it has no gradient; pass backward= to op()"


def not_given(kernel: Kernel, name: str) -> str:
    return f"{kernel.name}(): {name} needs a gradient, but backward gives no grad_{name}"


def not_taken(kernel: Kernel, name: str) -> str:
    return f"{kernel.name}(): a gradient has reached {name}, but backward takes no grad_{name}"


def _fetch(feed: _Feed, tape: Tape, needed: Collection[str]) -> Any:
    if feed.source == "value":
        return tape.value(feed.name)
    if feed.source == "gradient":
        return tape.gradient(feed.name)
    if feed.source == "gradient copy":
        return tape.copy(tape.gradient(feed.name))
    if feed.optional and feed.name not in needed:
        return None
    return tape.blank(feed.name, feed.source == "zeros")


def _template_names(kernel: Kernel) -> list[str]:
    """But for any that another overload uses for a parameter."""
    names = kernel.template_names
    return [name for name in names if all(name != each.name for each in kernel.parameters)]


def _may_be_floating(kernel: Kernel, argument: Argument) -> bool:
    dtypes = (each.parameters[argument.position].dtype for each in kernel.signatures)
    return any(not each or each.startswith(_FLOATING) or is_generic(each) for each in dtypes)


def _names(arguments: Collection[Argument]) -> str:
    return ", ".join(_PREFIX + each.name for each in arguments)
