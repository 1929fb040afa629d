"""Recognises a use of something that torch's own headers have, and our stand-ins do not."""

import re

_OWNER = r"(?P<owner>(?:torch|at|c10|caffe2|pybind11|py)(?:::\w+)*)"
_CLASS = rf"(?:(?:const|class|struct) )*(?:using [\w:]+ = (?:class )?)?{_OWNER}"
_NAME = r"(?P<name>\w+)"
# As g++, clang and nvcc word it.
_MISSING = (
    rf"'{_CLASS}'(?: \{{aka .*?\}})? has no member named '{_NAME}'",
    rf"'{_NAME}' is not a member of '{_OWNER}'",
    rf"'{_NAME}' in (?:namespace )?'{_CLASS}' does not name a",
    rf"'{_OWNER}::{_NAME}' has not been declared",
    rf"no (?:member|type|template) named '{_NAME}' in (?:namespace )?'{_OWNER}'",
    rf'(?:class|namespace) "{_OWNER}" has no member(?: class)? "{_NAME}"',
)
_MISSING_HEADER = r"\b((?:torch|ATen|c10|THC|pybind11)/[\w/]+\.c?u?h)'?:? (?:No such file|file not)"
_WAY_OUT = (
    "needs libtorch, which this build does not have; do that step in Python, or build with "
    "torch.utils.cpp_extension"
)


def needs_libtorch(summary: str) -> str | None:
    error, _, rest = summary.partition("\n")
    if header := re.search(_MISSING_HEADER, error):
        return f"<{header[1]}> {_WAY_OUT}"
    for pattern in _MISSING:
        if found := re.search(pattern, error):
            return f"{found['owner']}::{found['name']}, unless it is misspelt, {_WAY_OUT}"
    # A parameter's namespace is searched too, so `exp(x)` is at::exp under torch.
    if found := re.search(r"'(\w+)' was not declared|undeclared identifier '(\w+)'", error) or (
        re.search(r'identifier "(\w+)" is undefined', error)
    ):
        name = found[found.lastindex or 0]
        is_called = re.search(rf"\b{name}\s*\(", rest)
        return f"if {name} is an operator of torch's, it {_WAY_OUT}" if is_called else None
    if re.search(r"\b(?:at|torch)::Tensor\b", error) and re.search("no match|convert", error):
        return f"if this is an operator of torch's, or another form of one, it {_WAY_OUT}"
    if re.search(r"\b(?:torch|at)::(?:autograd|nn|jit|indexing|native)\b", rest):
        return f"this part of torch {_WAY_OUT}"
    return None
