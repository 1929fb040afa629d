"""The names under which the frameworks know kernels.

Caches and exported programs hold a name, and look it up when they run. So a name depends only on
the code that is loaded and on the arguments of `op`, and another process gets the same one.

Operators can share a name and still differ: two loads of one build have separate statics. Each such
operator is a numbered copy. A program runs the copy that it was traced with, or else the first.
"""

import hashlib
import inspect
import re
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType

from .. import _core
from .._runtime.module import Module
from .._runtime.templates import template_of
from .backward import Backward
from .base import Operator
from .kernel import Kernel

# Goes up when the graph that an operator leaves in a compiler's cache changes. Exported programs
# hold the earlier names, which old_names.py must then keep giving.
_FORMAT = 2
_MAX_DEPTH = 8  # A function may capture itself.


def name_of(
    kernel: Kernel, backward: Backward | None = None, batched: bool = False, autocast: object = None
) -> str:
    description = _describe_operator(kernel, backward, batched, autocast, 0)
    return digest_name(kernel, (_FORMAT, description))


def digest_name(kernel: Kernel, description: object) -> str:
    digest = hashlib.sha256(repr(description).encode()).hexdigest()
    return f"{re.sub('[^A-Za-z0-9]+', '_', kernel.name).strip('_')}_{digest[:12]}"


def checksum_of(module: Module) -> int:
    """Of the code that is loaded, whatever its file holds now."""
    return module.__tfk__.checksum


def code_fingerprint(value: object) -> object:
    """A Python function's own instructions, wherever it is written; nothing that it refers to."""
    code = getattr(value, "__code__", value)
    if isinstance(code, CodeType):
        return code.co_code, code.co_names, code.co_varnames, [*map(_constant, code.co_consts)]
    return getattr(value, "__qualname__", None)


def _constant(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(map(repr, value))  # Its order changes from process to process.
    return code_fingerprint(value) if isinstance(value, CodeType) else value


def _describe_operator(
    kernel: Kernel, backward: Backward | None, batched: bool, autocast: object, depth: int
) -> object:
    functions = kernel.function, backward and backward.function
    described = _describe(functions, depth), [each.position for each in kernel.written], batched
    return (*described, str(autocast)) if autocast else described


def _describe(value: object, depth: int) -> object:
    """Code, with the constants and the other code that it has captured.

    Globals are left out, as they may be assigned after `op` is called. So are tensors, which may be
    random or trained.
    """
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, _core.Function):
        template = template_of(value)
        fixed = sorted(template.fixed.items()) if template else []
        tuning = value._tuner.identity[2:] if value._tuner else ()
        return checksum_of(value._module), value.__name__, *fixed, *tuning
    if isinstance(value, Module):
        return checksum_of(value)
    if isinstance(value, ModuleType | type):
        return value.__name__
    if depth >= _MAX_DEPTH:
        return None
    if isinstance(value, Operator):
        options = value._backward, value._batched, value._autocast
        return _describe_operator(value._kernel, *options, depth + 1)
    if isinstance(value, tuple | list):
        return [_describe(each, depth + 1) for each in value]
    if isinstance(value, dict):
        return sorted(repr(_describe(item, depth)) for item in value.items())
    if isinstance(value, partial):
        return _describe((value.func, value.args, value.keywords), depth)
    if isinstance(value, MethodType):
        return _describe((value.__func__, value.__self__), depth)
    if isinstance(value, FunctionType):
        defaults = *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()
        return code_fingerprint(value), _describe((*defaults, *_captured(value)), depth)
    # Of any other object, only its settings. Not a bool, since nn.Module's `training` is one.
    attributes = getattr(value, "__dict__", {}).items()
    settings = [(name, each) for name, each in attributes if type(each) in (int, float, str)]
    call = inspect.getattr_static(value, "__call__", None)
    return type(value).__qualname__, sorted(settings), code_fingerprint(call)


def _captured(function: FunctionType) -> list[object]:
    values = []
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # The variable is not assigned yet.
            values.append(None)
    return values
