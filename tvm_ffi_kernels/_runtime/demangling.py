"""Turns a C++ symbol into the name that its source gives it."""

import ctypes


def demangle(symbol: str) -> str:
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
