"""The frozen description of a build, made from the arguments that users write.

A spec is plain data. It says nothing of this machine's compiler, CPU or cache, and does not
depend on the current folder.
"""

import functools
import os
import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple

from .._codegen import export_name
from .._errors import CompilerWarning
from .._machine import arch
from .._package import TORCH_HEADERS_MACRO
from .._runtime.exports import Instance
from .flag_spellings import plain_flags
from .flags import map_paths, resolve_file, several_in_one, without_dependency_flags

Language = Literal["c", "c++", "cuda"]

_LANGUAGES: dict[str, Language] = {
    ".c": "c",
    ".cc": "c++",
    ".cpp": "c++",
    ".cxx": "c++",
    ".c++": "c++",
    ".C": "c++",
    ".cu": "cuda",
}
_LINKED = (".o", ".a")
_SWITCH = dict.fromkeys(["1", "true", "yes", "on"], True)
_SWITCH |= dict.fromkeys(["", "0", "false", "no", "off"], False)


class Source(NamedTuple):
    """One translation unit: a file, or inline text."""

    language: Language
    path: str = ""  # absolute; empty for inline text
    pieces: tuple[tuple[str, str], ...] = ()  # inline text: (the file name to report, the text)

    @property
    def label(self) -> str:
        return os.path.basename(self.path) or self.pieces[0][0]


class BuildSpec(NamedTuple):
    name: str
    sources: tuple[Source, ...]
    exports: tuple[tuple[str, str | None], ...] = ()  # (function, docstring)
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    include_paths: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()  # "NAME" or "NAME=value"
    cuda_archs: tuple[str, ...] = ()  # empty: the environment or the visible GPUs decide
    cuda_compiler: str = ""  # "nvcc" or "nvrtc"; empty: NVRTC where it can
    simulate: str = ""  # "checked" or "unchecked": CUDA sources are built to run on the CPU
    cubins: tuple[tuple[str, bytes], ...] = ()  # to embed, by name
    is_object: bool = False  # it ends in an object file, for a link of the user's
    openmp: bool = False
    debug: bool = False
    portable: bool = False  # for other machines: a baseline CPU, no run path, reproducible
    gpus: tuple[str, ...] = ()  # without cuda_archs: build for these, whatever the environment says
    instances: tuple[Instance, ...] = ()  # of templates, beyond those in `exports`
    late: bool = False  # it holds only `instances`, for a module that is loaded already
    with_ptx: bool = False  # it is to be read: its device code is not compressed, and has its PTX

    @property
    def has_cuda(self) -> bool:
        return any(source.language == "cuda" for source in self.sources)

    @property
    def has_torch_headers(self) -> bool:
        """A macro says so, which pickles and wheels store like any other."""
        return TORCH_HEADERS_MACRO in self.defines

    def flags_for(self, source: Source) -> tuple[str, ...]:
        return self.cuda_cflags if source.language == "cuda" else self.cflags

    def has_prelude(self, source: Source) -> bool:
        """Whether our headers go ahead of the source."""
        is_implicit = not (source.path or self.has_torch_headers)
        return source.language != "c" and (bool(self.exports) or is_implicit)


def inline_spec(
    name: str, cpp: object, cuda: object, functions: object, options: Mapping[str, object]
) -> BuildSpec:
    _check_name(name)
    sources = [
        Source(language, pieces=pieces)
        for language in _INLINE
        if (pieces := _pieces(name, language, cuda if language == "cuda" else cpp))
    ]
    if not sources:
        raise ValueError("there is nothing to build; pass cpp_sources or cuda_sources")
    return _spec(name, sources, [], functions, options)


def file_spec(
    name: str,
    files: object,
    cpp_files: object,
    cuda_files: object,
    functions: object,
    options: Mapping[str, object],
) -> BuildSpec:
    _check_name(name)
    cuda_paths = _arguments("cuda_files", cuda_files)
    paths = [*_arguments("sources", files), *_arguments("cpp_files", cpp_files), *cuda_paths]
    sources, linked = [], []
    for path in paths:
        suffix = os.path.splitext(path)[1]
        language = _LANGUAGES.get(suffix) or _LANGUAGES.get(suffix.lower())
        if language is None and suffix not in _LINKED:
            raise ValueError(
                f"{path!r} is not a .c, .cc, .cpp, .cu, .o or .a file; "
                "a header needs no mention, and source text goes to load_inline"
            )
        if not os.path.isfile(path):
            raise FileNotFoundError(f"there is no source file {os.path.abspath(path)}")
        if language is None:
            linked.append(path)
        else:
            sources.append(Source("cuda" if path in cuda_paths else language, resolve_file(path)))
    if not paths:
        raise ValueError("there is nothing to build; pass sources")
    return _spec(name, list(dict.fromkeys(sources)), linked, functions, options)


def check_option_names(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            from difflib import get_close_matches

            nearest = get_close_matches(name, known, n=1)
            advice = f"did you mean {nearest[0]}?" if nearest else f"there are {', '.join(known)}"
            raise TypeError(f"there is no option {name!r}; {advice}")


_INLINE: dict[Language, tuple[str, str]] = {
    "c++": ("cpp_sources", ".cpp"),
    "cuda": ("cuda_sources", ".cu"),
}


def _spec(
    name: str,
    sources: list[Source],
    linked: list[str],
    functions: object,
    options: Mapping[str, object],
) -> BuildSpec:
    @functools.cache  # an option may be an iterator
    def arguments(option: str) -> list[str]:
        if option == "defines":
            return _defines(options.get(option))
        return [argument for argument in _arguments(option, options.get(option)) if argument]

    def absolute(flags: list[str], for_nvcc: bool = False) -> tuple[str, ...]:
        flags = without_dependency_flags(plain_flags(flags, for_nvcc))
        return map_paths(flags, os.path.realpath, resolve_file)

    for option in ("extra_cflags", "extra_cuda_cflags", "extra_ldflags", "defines"):
        for item in several_in_one(arguments(option)):
            text = f"{option} holds {item!r}, which is passed on as one argument"
            warnings.warn(f"{text}; if it is several, make it a list", CompilerWarning, 5)

    spec = BuildSpec(
        name=name,
        sources=tuple(sources),
        exports=_exports(functions),
        cflags=absolute(arguments("extra_cflags")),
        cuda_cflags=absolute(arguments("extra_cuda_cflags"), for_nvcc=True),
        ldflags=absolute(linked + arguments("extra_ldflags")),
        include_paths=tuple(map(os.path.realpath, arguments("extra_include_paths"))),
        defines=tuple(arguments("defines")),
        cuda_archs=arch.parse(options.get("cuda_archs")),
        cuda_compiler=_cuda_compiler(options.get("cuda_compiler")),
        simulate=_simulate(options.get("simulate"), sources),
        cubins=_cubins(options.get("embed_cubin")),
        openmp=bool(options.get("openmp")),
        debug=bool(options.get("debug")),
    )
    if spec.cuda_archs and arch.split_flags(spec.cuda_cflags)[0]:
        raise ValueError("both cuda_archs and extra_cuda_cflags choose architectures; keep one")
    return spec


def _cuda_compiler(value: object) -> str:
    if value not in (None, "nvcc", "nvrtc"):
        raise ValueError(f'cuda_compiler is "nvcc" or "nvrtc", not {value!r:.60}')
    return str(value or "")


def _simulate(value: object, sources: list[Source]) -> str:
    """The option decides, and else TFK_SIMULATE. Neither changes a module with no CUDA source."""
    modes = {True: "checked", False: "", "unchecked": "unchecked"}
    if value is None:
        setting = os.environ.get("TFK_SIMULATE", "").lower()
        value = _SWITCH.get(setting, setting)
        if value not in modes:
            raise ValueError(f"TFK_SIMULATE is 1, 0 or unchecked, not {setting!r:.60}")
    elif not isinstance(value, bool | str) or value not in modes:
        raise ValueError(f'simulate is True, False or "unchecked", not {value!r:.60}')
    return modes[value] if any(source.language == "cuda" for source in sources) else ""


def _cubins(value: object) -> tuple[tuple[str, bytes], ...]:
    if not isinstance(value, Mapping | None):
        raise TypeError(f"embed_cubin maps each name to bytes or a path, and is not {value!r:.60}")
    cubins = []
    for name, image in (value or {}).items():
        if not (isinstance(name, str) and name.isascii() and f"_{name}".isidentifier()):
            raise ValueError(
                f"embed_cubin has the name {name!r:.60}; use letters, digits and underscores"
            )
        if isinstance(image, str | os.PathLike):
            if not os.path.isfile(image):
                shown = repr(os.fspath(image))
                raise FileNotFoundError(
                    f"embed_cubin names no file for {name}: {shown:.200}; give PTX as bytes"
                )
            with open(image, "rb") as file:
                image = file.read()
        if not isinstance(image, bytes | bytearray | memoryview):
            raise TypeError(f"embed_cubin takes bytes or a path for {name}, not {image!r:.60}")
        if not image:
            raise ValueError(f"embed_cubin has an empty image for {name}")
        cubins.append((name, bytes(image)))
    return tuple(sorted(cubins))


def _check_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"the module's name must be a str, not {type(name).__name__}")
    if not name.isidentifier():
        shown = name if len(name) < 60 else name[:57] + "..."
        raise ValueError(
            f"the module's name {shown!r} is not an identifier; use letters, digits and underscores"
        )


def _items(value: object) -> list[object]:
    if value is None:
        return []
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)  # a set's order differs from one process to the next
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return [value]


def _texts(option: str, value: object) -> list[str]:
    texts = []
    for item in _items(value):
        if not isinstance(item, str):
            advice = "; files go to load" if isinstance(item, os.PathLike) else ""
            raise TypeError(f"{option} takes a str or a list of them, not {item!r:.60}{advice}")
        texts.append(str(item))
    return texts


def _arguments(option: str, value: object) -> list[str]:
    """Text that will be part of a command."""
    items = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in _items(value)]
    arguments = _texts(option, items)
    for argument in arguments:
        if "\n" in argument or "\r" in argument or "\0" in argument:
            advice = "; source text goes to load_inline" if option == "sources" else ""
            raise ValueError(
                f"{option} holds {argument!r:.60}, but ninja cannot pass on a line break or a "
                f"null character{advice}"
            )
    return arguments


def _pieces(name: str, language: Language, value: object) -> tuple[tuple[str, str], ...]:
    option, suffix = _INLINE[language]
    texts = _texts(option, value)
    return tuple(
        (f"{name}[{index}]{suffix}" if len(texts) > 1 else name + suffix, text.lstrip("\ufeff"))
        for index, text in enumerate(texts)
        if text
    )


def _exports(functions: object) -> tuple[tuple[str, str | None], ...]:
    docs = functions if isinstance(functions, Mapping) else {}
    exports = []
    for function in dict.fromkeys(_texts("functions", functions)):
        export_name(function)
        doc = docs.get(function)
        if not isinstance(doc, str | None):
            raise TypeError(f"the docstring of {function} must be a str, not {doc!r:.60}")
        exports.append((function, doc or None))
    return tuple(exports)


def _defines(value: object) -> list[str]:
    if isinstance(value, Mapping):
        value = [
            name if text is None else f"{name}={int(text) if isinstance(text, bool) else text}"
            for name, text in sorted(value.items())
        ]
    defines = _arguments("defines", value)
    for define in defines:
        if not define.partition("=")[0].partition("(")[0].isidentifier():
            raise ValueError(f'defines holds {define!r}; write a macro as "NAME" or "NAME=value"')
    return defines
