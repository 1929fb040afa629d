"""Reads one unit into a `Scan`."""

import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence

from .comments import DocComments
from .declarations import Finder
from .exports import EVERY_FUNCTION, Requested, split_entry
from .outline import Outline
from .parsing import count_template_arguments
from .records import Declaration, MacroExport, Scan
from .std_headers import leaned_on, unused_parts
from .templates.patterns import TYPED_NAMES, elements_of
from .text import UserText

_SYMBOL = re.compile(rb"__tvm_ffi_(\w+)\s*\(")
_CUDA_LIBRARY = re.compile(rb"\b(?:cuda\s*::\s*std|cub|thrust)\s*(?:::|;)")
_SMALL_FLOAT = re.compile(rb"\b(?:b?f16|f8_e4m3fn|f8_e5m2)\b")
_IDENTIFIER = re.compile(rb"[A-Za-z_\x80-\xff][\w\\\x80-\xff]*")
_ASM_LABEL = re.compile(rb'asm_*\s*\(\s*"(\w+)"')
_ALIAS = re.compile(rb"\busing\s+(\w+)\s*=([^;]*);|\btypedef\b([^;]*?)\b(\w+)\s*;")
_STANDARD_CONCEPT = r"(?:::)?(?:cuda::)?std::(?!\w+_t$|byte$|memory_order$|endian$)"
_MACRO_TRACE = re.compile(rb'tfk::detail::Exported\(\s*"( *)"\s*,')


def scan_unit(
    preprocessed: bytes, exports: Sequence[Requested], inline_texts: Mapping[str, str], is_c: bool
) -> Scan:
    source = UserText(preprocessed)
    outline = Outline(source.code)
    finder = Finder(source, outline, DocComments(source, inline_texts))
    macro_exports = list(_macro_exports(source, finder))
    functions = [function for function, _ in exports]
    functions += [export["function"] for export in macro_exports if export["function"]]
    entries = [] if is_c else [split_entry(each) for each in functions if each != EVERY_FUNCTION]
    function_names = finder.function_names() if exports and not is_c else []
    names = dict.fromkeys(name for _, name, _ in entries)
    names |= dict.fromkeys(function_names if EVERY_FUNCTION in functions else ())
    # These go ahead of the source with the standard headers, out of reach of the user's macros.
    our_headers = ["tfk/detail/offer.h"] if EVERY_FUNCTION in functions else []
    if _CUDA_LIBRARY.search(source.code) and any(
        map(_SMALL_FLOAT.search, [source.code, *map(os.fsencode, functions)])
    ):
        our_headers.append("tfk/detail/cuda_limits.h")
    declarations = [found for name in names for found in finder.declarations(name)]
    named = {name for _, name, _ in entries} - {
        d["name"] for d in declarations if d["kind"] == "host"
    }
    named |= {each["name"] for each in declarations if each["launch"]}
    kernels = [d for d in declarations if d["kind"] == "__global__" and d["name"] in named]
    functions_found = [*kernels, *(each for each in declarations if each["kind"] == "host")]
    templates = [each for each in functions_found if exports and each["template"]]
    our_headers += ["tfk/detail/bare.h"] * bool(kernels)
    our_headers += ["tfk/detail/templates.h"] * bool(templates)
    code = source.code if templates else b""
    labels = _ASM_LABEL.findall(source.text) if b"asm" in code else []
    _mark_concepts(templates, code)
    headers = [] if is_c else leaned_on(source) + our_headers
    definitions = []
    if b"torch_abi.h" in source.other_files:
        from .torch import definitions_in, implied_headers

        headers += implied_headers(source)
        definitions = definitions_in(source)
    # The code for anything but a plain host function may need any of tfk.h, as may our headers.
    is_plain = all(each["kind"] == "host" and not each["template"] for each in declarations)
    may_skip = is_plain and not is_c and not any(each.startswith("tfk/") for each in headers)
    return Scan(
        # An old-style C definition is no statement that the outline knows, and C gets no code.
        well_formed=outline.well_formed or is_c,
        std_headers=headers,
        unused_parts=unused_parts(source) if may_skip else [],
        declarations=declarations,
        argument_counts={
            arguments: count
            for _, _, arguments in entries
            if arguments is not None and (count := count_template_arguments(arguments)) is not None
        },
        own_exports=list(dict.fromkeys(_own_exports(source, finder))),
        macro_exports=macro_exports,
        definitions=definitions,
        function_names=function_names,
        typed_aliases=_typed_aliases(code),
        identifiers=sorted({os.fsdecode(word) for word in _IDENTIFIER.findall(code) + labels}),
        checksum=zlib.crc32(b"".join(code.split())),
    )


def _mark_concepts(templates: Sequence[Declaration], code: bytes) -> None:
    """The grammar cannot tell `Numeric T` from `Mode M`."""
    concepts = set(map(os.fsdecode, re.findall(rb"\bconcept\s+(\w+)", code)))
    for declaration in templates:
        assert declaration["template"]
        for each in declaration["template"]["items"]:
            named = re.match(r"(?:[\w:]*::)?(\w+)", each["text"])
            is_concept = named and (named[1] in concepts or re.match(_STANDARD_CONCEPT, named[0]))
            is_type = is_concept or each["name"] in elements_of(declaration)
            if each["kind"] == "value" and is_type and not re.search(r"\bauto\b", each["text"]):
                each["kind"] = "type"


def _typed_aliases(code: bytes) -> list[str]:
    known = list(TYPED_NAMES)
    for alias, spelled, defined, name in _ALIAS.findall(code):
        words = set(map(os.fsdecode, _IDENTIFIER.findall(spelled or defined)))
        known += [os.fsdecode(alias or name)] * (not words.isdisjoint(known))
    return known[len(TYPED_NAMES) :]


def _own_exports(source: UserText, finder: Finder) -> Iterator[str]:
    for symbol in _SYMBOL.finditer(source.code):
        statement = finder.statement_at(symbol.start())
        if statement and statement.has_body and symbol.start() < statement.head_end:
            yield symbol[1].decode()


def _macro_exports(source: UserText, finder: Finder) -> Iterator[MacroExport]:
    for trace in _MACRO_TRACE.finditer(source.code):
        statement = finder.statement_at(trace.start())
        if statement is None:
            continue
        depth, end = 1, trace.end()
        while depth and end < statement.end:
            depth += (source.code[end] == ord("(")) - (source.code[end] == ord(")"))
            end += 1
        yield MacroExport(
            name=source.text[trace.start(1) : trace.end(1)].decode(errors="surrogateescape"),
            function=_named_function(source.spelling(trace.end(), end - 1)),
            scope=statement.scope,
        )


def _named_function(expression: str) -> str | None:
    """`f<a, b>` from `(&f<a, b>)`; None if the expression is more than a name."""
    while expression.startswith("&") or (expression.startswith("(") and expression.endswith(")")):
        expression = (expression[1:] if expression[0] == "&" else expression[1:-1]).strip()
    try:
        split_entry(expression)
    except ValueError:
        return None
    return expression
