"""A signature as the `type_schema` of apache-tvm-ffi's metadata."""

import ast
import json
import re
from typing import Any

from .._signatures import Signature
from .signatures import returned_type

_TYPE_KEYS = {
    "Callable": "ffi.Function",
    "Handle": "ffi.Object",
    "Tensor": "ffi.Tensor",
    "bytes": "ffi.Bytes",
    "c_void_p": "void*",
    "device": "Device",
    "dict": "ffi.Map",
    "dtype": "DataType",
    "list": "ffi.Array",
    "str": "ffi.String",
    "tuple": "Tuple",
}


def type_schema(signatures: tuple[Signature, ...]) -> str:
    """Overloads that differ in more than their tensors have only `ffi.Function` in common."""
    forms = {
        f"Callable[[{', '.join(each.type for each in one.parameters)}], {returned_type(one)}]"
        for one in signatures
    }
    form = forms.pop() if len(forms) == 1 else "Callable"
    form = re.sub(r"Handle\[(?:[^][]|\[\d*\])*\]", "Handle", form)  # Its brackets hold C++.
    return json.dumps(_schema(ast.parse(form, mode="eval").body), separators=(",", ":"))


def _schema(node: ast.expr) -> dict[str, Any]:
    if isinstance(node, ast.BinOp):
        members = [_schema(each) for each in _members(node) if ast.unparse(each) != "None"]
        union = members[0] if len(members) == 1 else {"type": "Variant", "args": members}
        if len(members) < len(_members(node)):
            return {"type": "Optional", "args": [union]}
        return union
    if not isinstance(node, ast.Subscript):
        name = ast.unparse(node)
        return {"type": _TYPE_KEYS.get(name, name)}
    items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if isinstance(parameters := items[0], ast.List):
        named = {"return": [_schema(items[1])], "params": list(map(_schema, parameters.elts))}
        return {**_schema(node.value), "named_args": named}
    return {**_schema(node.value), "args": list(map(_schema, items))}


def _members(node: ast.expr) -> list[ast.expr]:
    return [*_members(node.left), node.right] if isinstance(node, ast.BinOp) else [node]
