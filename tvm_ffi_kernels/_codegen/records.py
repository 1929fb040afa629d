"""What a scan holds: plain JSON data, with no absolute path, that the builder may cache."""

from typing import Literal, TypedDict

Kind = Literal["host", "__global__", "__device__", "specialization", "other"]
"""An "other" bears the name but is no function as far as can be read: a variable, say."""


class Namespace(TypedDict):
    name: str  # empty for an anonymous one
    inline: bool


class DeclaredParameter(TypedDict):
    name: str  # empty if it has none
    text: str  # as declared, less the default
    default: str | None
    may_copy: bool  # the default means the same at the end of the unit


class Prototype(TypedDict):
    parameters: list[DeclaredParameter]
    result: str | None  # None where it is deduced
    requires: str  # the clause that follows the parameters, if any
    key: str  # the parameter types as spelled: equal keys in one scope are one function


class TemplateParameter(TypedDict):
    name: str  # in the text of the declaration that has the defaults
    keyword: str  # in the definition
    kind: Literal["type", "int", "bool", "value", "other"]  # a "value" may be an enum
    text: str  # as declared, less the default
    default: str | None  # empty for a pack
    may_copy: bool  # as a DeclaredParameter's


class Template(TypedDict):
    items: list[TemplateParameter]
    parameters: str  # with the angle brackets, and a name for each
    names: list[str]  # a pack's ends in "..."
    requires: str  # the clause that follows them, if any
    key: str  # equal for two declarations of one template, where the prototypes' keys are too
    fewest: int  # how many arguments an instance may give
    most: int | None


class Launch(TypedDict):
    """A kernel's `[[tfk::launch(...)]]`."""

    arguments: str
    names: list[str]  # of the parameters, in the declaration that has the attribute
    constants: list[str]  # the other names in it that the source has outside any function
    file: str
    line: int
    problem: str  # worded to follow the kernel's name; empty if there is none


class Declaration(TypedDict):
    name: str
    kind: Kind
    scope: list[Namespace]
    file: str  # a base name; empty for the unit's own file
    line: int
    has_body: bool
    checksum: int  # of its code, to know one header's definition in two units
    internal: bool  # static, consteval, or in an anonymous namespace
    global_name: bool  # its bare name finds it from global scope
    using_follows: bool  # a later `using` may change what its parameter types name
    doc: str | None
    prototype: Prototype | None  # None where the parser could not read it
    template: Template | None
    arguments: str | None  # a specialization's, where it spells them
    launch: Launch | None


class MacroExport(TypedDict):
    """A use of TVM_FFI_DLL_EXPORT_TYPED_FUNC."""

    name: str
    function: str | None  # in the form of an entry of `functions`; None for a lambda or a cast
    scope: list[Namespace]


class Definition(TypedDict):
    """A `def` of PYBIND11_MODULE."""

    name: str  # empty unless it is a literal
    file: str
    line: int


class Scan(TypedDict):
    well_formed: bool  # brackets and quotes pair up, and the last statement ends
    std_headers: list[str]
    unused_parts: list[str]  # the macros that skip them in tfk.h
    declarations: list[Declaration]  # those of the names asked for, or exported by macro
    argument_counts: dict[str, int]  # of each list of template arguments that could be read
    own_exports: list[str]  # each name for which the source itself defines __tvm_ffi_<name>
    macro_exports: list[MacroExport]
    definitions: list[Definition]
    function_names: list[str]  # to suggest one
    # These three are empty unless a template is among the declarations.
    typed_aliases: list[str]  # the user's names for In, Out and InOut types
    identifiers: list[str]  # all of the user's
    checksum: int  # of the user's code
