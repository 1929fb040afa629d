"""The standard headers that a source uses without including them, as apache-tvm-ffi allows.

The bundled headers leave them out, since each costs more to compile than a small kernel does. A
name missing from this table costs time, not a failure: the builder then retries with all of them.
Our own rarer headers are left out of tfk.h likewise, and two parts of it can be skipped.
"""

import re

from .text import UserText

_NAMES = {
    "algorithm": """all_of any_of binary_search clamp copy copy_backward copy_if copy_n count
        count_if equal equal_range fill fill_n find find_if find_if_not for_each generate
        is_sorted lexicographical_compare lower_bound make_heap max max_element merge min
        min_element minmax minmax_element mismatch next_permutation none_of nth_element
        partial_sort partition pop_heap push_heap remove_if replace reverse rotate sort sort_heap
        stable_partition stable_sort swap_ranges transform unique upper_bound""",
    "array": "array to_array",
    "cctype": "isalnum isalpha isdigit islower isprint isspace isupper isxdigit tolower toupper",
    "cstddef": "byte max_align_t to_integer",
    "cstdint": """int8_t int16_t int32_t int64_t intmax_t intptr_t uint8_t uint16_t uint32_t
        uint64_t uintmax_t uintptr_t""",
    "cstdio": "fflush fprintf printf puts snprintf sprintf",
    "cstdlib": """abort abs aligned_alloc atof atoi atol calloc div exit free getenv labs llabs
        malloc qsort rand realloc srand strtod strtof strtol strtoll strtoul strtoull""",
    "cstring": "memchr memcmp memcpy memmove memset strchr strcmp strcpy strlen strncmp strstr",
    "functional": """bind cref equal_to function greater greater_equal hash invoke less
        less_equal minus multiplies plus ref reference_wrapper""",
    "iomanip": "quoted setbase setfill setprecision setw",
    "iostream": "cerr cin clog cout",
    "iterator": """advance back_inserter begin distance end inserter iterator_traits next prev
        reverse_iterator size ssize""",
    "limits": "numeric_limits",
    "map": "map",
    "memory": """addressof align allocator assume_aligned make_shared make_unique shared_ptr
        static_pointer_cast unique_ptr weak_ptr""",
    "optional": "make_optional nullopt nullopt_t optional",
    # Sending a manipulator to a check macro takes a real stream, so <iomanip>'s are here too.
    "ostream": """boolalpha dec endl fixed flush hex ios oct ostream quoted scientific setbase
        setfill setprecision setw""",
    "sstream": "istringstream ostringstream stringstream",
    "stdexcept": """domain_error invalid_argument length_error logic_error out_of_range
        overflow_error range_error runtime_error underflow_error""",
    "string": "char_traits getline stod stof stoi stol stoll stoul stoull string to_string",
    "string_view": "string_view",
    "tuple": "apply forward_as_tuple ignore make_tuple tie tuple tuple_cat tuple_element_t",
    "type_traits": """bool_constant common_type_t conditional conditional_t decay decay_t declval
        enable_if enable_if_t false_type integral_constant is_arithmetic_v is_convertible_v
        is_floating_point is_floating_point_v is_integral is_integral_v is_pointer_v is_same
        is_same_v is_signed_v is_unsigned_v make_signed_t make_unsigned_t remove_const_t
        remove_cv_t remove_pointer_t remove_reference_t true_type void_t""",
    "unordered_map": "unordered_map",
    "utility": """as_const exchange forward index_sequence index_sequence_for integer_sequence
        make_index_sequence make_integer_sequence make_pair move pair swap""",
    "variant": "get_if holds_alternative monostate variant visit",
    "vector": "vector",
}

_WORD_AFTER_STD = re.compile(rb"std(?<!\wstd)(?<!\w::std)\s*::\s*(\w+)")
# Without `std::`, a name counts only where it is used as a template, a function or a type.
_BARE_WORD = (
    rb"(?<![\w.>:])(?:([a-z_]++)\s*[<(]"
    rb"|(c(?:out|err|in)|endl|nullopt|string|string_view|\w*stream|\w+_error)\b)"
)
# Compiling a pattern takes longer than searching with it, so most wait until they may match.
_LAUNCH_OPTIONS = b"cooperative cluster dependent resident_grid sm_count".split()
# What our check and export macros expand to.
_FROM_MACROS = rb"::detail::(?:Thrower|Message|Unless\w\w|NotNull|Exported|Call)\b"
# For each part of tfk.h: the words by which code can reach it, and those for which the compiler
# should be able to suggest the missing namespace.
_PARTS = {
    "TFK_WITHOUT_TYPED": (b"tfk", b"In Out InOut Span f16 bf16"),
    "TFK_WITHOUT_TENSOR": (b"tvm DLTensor", b"ffi Tensor TensorView"),
}
_OWNED = rb"(empty|zeros|Owned)(?<!\w{6})"
_OWNED_QUALIFIED = rb"tfk\s*::\s*" + _OWNED + rb"\b"
_OWNED_AS_TEMPLATE = _OWNED + rb"\s*<[^;]*?>"
_OWNED_DECLARED = rb"\btemplate\s*<[^;{}]*?(?<![\w.])(?<!->)%s\s*[({=:;]"
# The rarer parts of tvm::ffi, by their headers: our names, and those of std that stl.h lets cross.
_RARER = {
    "tfk/detail/function.h": (b"Function TypedFunction PackedArgs", "function"),
    "tfk/detail/registered.h": (b"ObjectPtr UnsafeInit make_object", ""),
    "tfk/detail/std_variant.h": (b"", "variant"),
    "tvm/ffi/container/map.h": (b"Map", "map unordered_map"),
    "tvm/ffi/container/variant.h": (b"Variant", ""),
}
_FFI_ALIAS = rb"namespace\s+(\w+)\s*=[\s\w:]*\bffi\s*;"
_OPENS_FFI = rb"namespace\s[\s\w:]*?\bffi\s*[;{:]"
_TYPE_DECLARED = (
    rb"\b(?:class|struct|union|enum|using|typename)\s+NAME\s*(?:final\s*)?(?:[{=;,>]|:[^:])"
    rb"|\btypedef\b[^;]*\bNAME\s*(?:;|\)\s*\()"
)


def leaned_on(source: UserText) -> list[str]:
    words = set(_WORD_AFTER_STD.findall(source.code))
    if re.search(rb"using\s+namespace\s+(?:::)?std\s*;", source.code):
        words.update(first or second for first, second in re.findall(_BARE_WORD, source.code))
    # libstdc++'s <cmath> and containers bring these, though not their forms that take a list.
    if b"stl_algobase.h" in source.other_files and not re.search(
        rb"m(?:ax|in)\s*(?:<[^<>]*>\s*)?\(\s*\{", source.code
    ):
        words -= {b"max", b"min", b"copy", b"fill", b"fill_n"}
    named = {word.decode() for word in words}
    standard = [header for header, names in _NAMES.items() if not named.isdisjoint(names.split())]
    return standard + _rarer_parts(source, named) + _left_out_of_the_prelude(source)


def rarer_headers(words: set[str]) -> list[str]:
    """Those that declare any of these in tvm::ffi."""
    return [h for h, (ours, _) in _RARER.items() if words.intersection(ours.decode().split())]


def unused_parts(source: UserText) -> list[str]:
    """The macros that make tfk.h skip what neither the source nor its system headers can reach."""
    words = set(re.findall(rb"\w+", re.sub(b"tfk" + _FROM_MACROS, b"", source.code)))
    others = _system_headers(source)

    def is_in_others(word: bytes) -> bool:
        pattern = rb"%s(?<!\w%s)(?![\w/.-])" % (word, word)  # and not in a line marker's path
        return any(word in text and re.search(pattern, text) for text in others)

    return [
        macro
        for macro, (ways, hints) in _PARTS.items()
        if words.isdisjoint(ways.split() + hints.split())
        and not any(map(is_in_others, ways.split()))
    ]


def _system_headers(source: UserText) -> list[bytes]:
    return [text for _, text in source.foreign if b'/tfk/tfk.h"' not in text[: text.find(b"\n", 1)]]


def _rarer_parts(source: UserText, std_names: set[str]) -> list[str]:
    if b"stl.h" not in source.other_files and b"extra/stl.h" not in source.text:
        std_names = set()
    texts = [source.code, *(text for text in _system_headers(source) if b"ffi::" in text)]
    return [
        header
        for header, (ours, standard) in _RARER.items()
        if std_names.intersection(standard.split())
        or any(name in text and _means_ours(name, text) for name in ours.split() for text in texts)
    ]


def _means_ours(name: bytes, code: bytes) -> bool:
    """After `using namespace tvm::ffi;`, ours would clash with a name of the source's own.

    A wrong guess costs one compile, as the builder then corrects it.
    """
    if b"ffi" not in code:
        return False
    namespaces = b"|".join([b"ffi", *re.findall(_FFI_ALIAS, code)])
    if re.search(rb"(?:%s)\s*::\s*%s\b" % (namespaces, name), code):
        return True
    is_used = re.search(_OPENS_FFI, code) and re.search(rb"%s(?<![\w.:]%s)\b" % (name, name), code)
    return bool(is_used) and not re.search(_TYPE_DECLARED.replace(b"NAME", name), code)


def _left_out_of_the_prelude(source: UserText) -> list[str]:
    # Text that has not been preprocessed, as for a guess, has no other files.
    if source.other_files and b"tfk.h" not in source.other_files:
        return []
    headers = []
    # A system header may have given the pointer another name.
    is_named = b"shared_ptr" in source.code or b"make_shared" in source.code
    if is_named or b"shared_ptr.h" in source.other_files:
        headers.append("tfk/handle.h")
    if _may_use_owned(source.code):
        headers.append("tfk/owned.h")
    options = (name for name in _LAUNCH_OPTIONS if name in source.code)
    if any(re.search(rb"tfk\s*::\s*%s\b" % name, source.code) for name in options):
        headers.append("tfk/launch_options.h")
    return headers


def _may_use_owned(code: bytes) -> bool:
    """After `using namespace tfk;`, our names would clash with the source's own templates."""
    if not any(name in code for name in (b"empty", b"zeros", b"Owned")):
        return False
    return bool(re.search(_OWNED_QUALIFIED, code)) or any(
        not re.search(_OWNED_DECLARED % name, code)
        for name in set(re.findall(_OWNED_AS_TEMPLATE, code))
    )
