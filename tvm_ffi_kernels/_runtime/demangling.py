"""Turns a C++ symbol into the name that its source gives it."""

import ctypes
import re


def demangle(symbol: str) -> str:
    if prefix := re.match(
        r"__nv_static_(\d+)_", symbol
    ):  # Under -rdc, a name for its file follows.
        symbol = symbol[prefix.end() + int(prefix[1]) + 1 :]
    if not symbol.startswith("_Z"):  # extern "C"; "f" would be read as the type float
        return symbol
    function = ctypes.CDLL("libstdc++.so.6").__cxa_demangle
    function.restype = ctypes.POINTER(ctypes.c_char)
    if not (text := function(symbol.encode(), None, None, None)):
        return symbol
    try:
        return ctypes.string_at(text).decode(errors="replace")
    finally:
        ctypes.CDLL(None).free(text)


def short_name(symbol: str) -> str:
    """`ns::scale<float, 4>`: the parameters' types, being spans, would fill the screen."""
    symbol, dot, copy = symbol.partition(".")  # such as f.cold
    name = demangle(symbol).replace("(anonymous namespace)::", "").removeprefix("void ")
    name, depth = name.removesuffix(" const"), 0
    for at in reversed(range(len(name))):
        depth += (name[at] == ")") - (name[at] == "(")
        if depth == 0:
            name = name[:at] if name[at] == "(" else name
            break
    return name + dot + copy
