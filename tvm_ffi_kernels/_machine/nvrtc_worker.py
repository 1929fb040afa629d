"""A script that runs NVRTC: it reads requests from stdin, and answers each on stdout, by marshal.

It imports nothing of the package, so that it starts quickly.
"""

import ctypes
import marshal
import os
import select
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

_USERS_FAULTS = (5, 6)  # NVRTC_ERROR_INVALID_OPTION and NVRTC_ERROR_COMPILATION


def _archs(nvrtc: ctypes.CDLL) -> list[int]:
    nvrtc.nvrtcGetNumSupportedArchs(byref(count := c_int()))
    nvrtc.nvrtcGetSupportedArchs(numbers := (c_int * count.value)())
    return list(numbers)


def _compile(
    nvrtc: ctypes.CDLL, text: bytes, label: bytes, options: list[bytes], expressions: list[bytes]
) -> dict[str, Any]:
    program = c_void_p()

    def check(status: int, log: bytes = b"") -> None:
        if status:
            raise OSError(os.fsdecode(nvrtc.nvrtcGetErrorString(status) + b"\n" + log).rstrip())

    def fetch(part: str) -> bytes:
        check(getattr(nvrtc, f"nvrtcGet{part}Size")(program, byref(size := c_size_t())))
        data = ctypes.create_string_buffer(size.value)
        if size.value:
            check(getattr(nvrtc, f"nvrtcGet{part}")(program, data))
        return data.raw

    def lowered(expression: bytes) -> str:
        check(nvrtc.nvrtcGetLoweredName(program, expression, byref(name := c_char_p())))
        return os.fsdecode(name.value or b"")

    check(nvrtc.nvrtcCreateProgram(byref(program), text, label, 0, None, None))
    try:
        for expression in expressions:
            check(nvrtc.nvrtcAddNameExpression(program, expression))
        words = (c_char_p * len(options))(*options)
        status = nvrtc.nvrtcCompileProgram(program, len(words), words)
        log = fetch("ProgramLog").replace(b"\0", b"").replace(b"\nptxas         . ", b"\n")
        if status in _USERS_FAULTS:
            return {"succeeded": False, "log": os.fsdecode(log)}
        check(status, log)
        return {
            "succeeded": True,
            "log": os.fsdecode(log),
            "cubin": fetch("CUBIN"),
            "ptx": fetch("PTX").rstrip(b"\0"),
            "lowered_names": tuple(map(lowered, expressions)),
        }
    finally:
        nvrtc.nvrtcDestroyProgram(byref(program))


def _serve(builtins: str, library: str, idle_seconds: str) -> None:
    """An answer that is a string says what is wrong with NVRTC, and is the last."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # NVRTC prints for some options.
    answer: object
    try:
        ctypes.CDLL(builtins)  # It opens them by name, and pip's copy has no run path.
        nvrtc = ctypes.CDLL(library)
        nvrtc.nvrtcGetErrorString.restype = c_char_p
        while select.select([0], [], [], float(idle_seconds))[0]:
            if (request := marshal.load(sys.stdin.buffer)) is None:
                answer = _archs(nvrtc)
            else:
                os.chdir(request.pop("folder"))
                answer = _compile(nvrtc, **request)
                os.chdir("/")
            marshal.dump(answer, answers)
            answers.flush()
    except OSError as error:
        marshal.dump(str(error), answers)
        answers.flush()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
