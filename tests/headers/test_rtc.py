"""The headers that NVRTC compiles, held to g++, to nvcc and to the list of what they offer."""

import re
from itertools import product
from pathlib import Path

import pytest

from tests.helpers.files import write
from tests.helpers.processes import run
from tvm_ffi_kernels._machine import nvrtc_jobs
from tvm_ffi_kernels._machine.nvrtc import find_nvrtc
from tvm_ffi_kernels._machine.nvrtc_surface import HEADERS, STD_NAMES, TFK_NAMES
from tvm_ffi_kernels._package import INCLUDE_FOLDER

KERNELS = Path(__file__).with_name("rtc_kernels.cu")
RTC = Path(INCLUDE_FOLDER, "tfk/device/rtc")
FLAGS = ["-std=c++20", f"-I{INCLUDE_FOLDER}"]
HOST_PRELUDE = "#include <tfk/tfk.h>\n"

# One number for a value and its type.
FINGERPRINT = """
template <class T, class... Types> constexpr unsigned long Fingerprint(T value, Types...) {
  unsigned long bits = 0;
  struct Bytes { unsigned char at[sizeof(T)]; };
  Bytes bytes = __builtin_bit_cast(Bytes, value);
  for (unsigned char byte : bytes.at) bits = bits << 8 | byte;
  ((bits = 3 * bits + std::is_same_v<T, Types>), ...);
  return bits;
}
#define OF(...) Fingerprint(__VA_ARGS__, 0, 0u, 0l, 0ul, 0ll, 0ull, 0.f, 0., false, short(), \\
                            (unsigned short)0, char(), (signed char)0, (unsigned char)0)
"""


def ptx_of(text, *options, headers=()):
    nvrtc = find_nvrtc()
    includes = "".join(f"#include <{each}>\n" for each in ("tfk/device/rtc.h", *headers) if each)
    flags = [*FLAGS, f"-I{nvrtc.include_folder}", "-default-device", "-arch=compute_80", *options]
    result = nvrtc_jobs.start(nvrtc, (includes + text).encode(), "k.cu", flags).wait()
    assert result.succeeded and not result.log, result.log
    return result.ptx.decode()


def test_each_listed_name_works_with_only_its_header():
    for header in set(STD_NAMES.values()):
        names = [name for name, needed in STD_NAMES.items() if needed == header]
        ptx_of("".join(f"using std::{name};" for name in names), headers=[header])
    spaces = {"cpu", "cuda"}
    names = [*(TFK_NAMES - spaces), "cpu::In", "cuda::Out"]
    ptx_of("".join(f"using tfk::{name};" for name in names))


def test_the_listed_headers_work_together_and_keep_the_integer_types():
    check = "static_assert(std::is_same_v<uint64_t, unsigned long>);"
    ptx_of(check, headers=HEADERS.values())


def test_constants_types_and_layouts_are_those_of_the_host(tmp_path):
    text = (RTC / "integers.h").read_text() + (RTC / "constants.h").read_text()
    facts = re.findall(r"#define ([A-Z]\w+) ", text)
    facts += [f"{name}(1)" for name in re.findall(r"#define (\w+_C)\(", text)]
    facts += [f"{name}(1)" for name in re.findall(r"using (\w+) =", text)]
    numbers = ["bool", "char", "uint8_t", "short", "const int", "long", "size_t", "float", "double"]
    members = """min() max() lowest() epsilon() infinity() quiet_NaN() denorm_min() round_error()
        digits digits10 max_digits10 min_exponent max_exponent min_exponent10 max_exponent10 radix
        is_signed is_integer is_exact is_iec559 has_infinity has_quiet_NaN"""
    limited = product([*numbers, "tfk::bf16"], members.split())
    facts += [f"std::numeric_limits<{kind}>::{member}" for kind, member in limited]
    traits = [name for name in STD_NAMES if re.fullmatch(r"is_(?!same)\w+_v", name)]
    kinds = [*numbers, "tfk::f16", "const int*", "int* const", "int&", "const volatile float"]
    facts += [f"std::{trait}<{kind}>" for trait, kind in product(traits, kinds)]
    facts += ["std::min({3, 1, 2})", "std::max({1, 3, 2})", "std::clamp(5., 1., 2.)"]
    facts += ["std::max(-0.f, 0.f)", "std::min(0.f, -0.f)", "offsetof(Pair, second)"]
    for dims in ("", " n  m ", "... (k+31)//32 _"):
        typed = f'tfk::cuda::In<float, "{dims}">'
        facts += [f"{typed}::rank", f"sizeof({typed})", f"sizeof(tfk::Optional<{typed}>)"]

    shared = FINGERPRINT + "struct Pair { char first; long second; };\n"
    needed = ["algorithm", "cfloat", "climits", "cmath", "limits", "type_traits"]
    host = "".join(f"#include <{header}>\n" for header in needed) + HOST_PRELUDE + shared
    host += f"constexpr unsigned long all[] = {{{','.join(f'OF({fact})' for fact in facts)}}};"
    host += 'int main() { for (auto each : all) printf("%lu ", each); }'
    run("g++", *FLAGS, write(tmp_path / "facts.cc", host), "-o", tmp_path / "facts")
    pairs = zip(facts, run(tmp_path / "facts").split(), strict=True)
    checks = "".join(f"static_assert(OF({fact}) == {number}ul);\n" for fact, number in pairs)
    ptx_of(shared + checks, headers=[HEADERS[header] for header in needed])


def test_bounds_are_checked_only_under_debug():
    kernel = '__global__ void k(tfk::cuda::Out<int, "n"> y, int i) { y(i) = 1; }'
    checked, plain = ptx_of(kernel, "-DTFK_DEBUG"), ptx_of(kernel)
    assert "vprintf" in checked and "trap;" in checked and "trap;" not in plain


@pytest.mark.nvcc
def test_kernels_have_the_instructions_that_nvcc_gives_them(tmp_path):
    def instructions(ptx):
        kernels = re.findall(r"\.entry (\w+)\((.*?)\n\}\n", ptx, re.DOTALL)
        return {name: re.findall(r"(?m)^\t(?:@\S+ )?([a-z][\w.]*)", body) for name, body in kernels}

    source = write(tmp_path / "k.cu", HOST_PRELUDE + KERNELS.read_text())
    options = ["-DTFK_PREBUILT_SUPPORT", "-arch=sm_80", "-ptx"]
    expected = instructions(run("nvcc", *FLAGS, *options, source, "-o", "/dev/stdout"))
    assert len(expected) == 15
    assert instructions(ptx_of(KERNELS.read_text())) == expected
