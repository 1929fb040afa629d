"""Which sources NVRTC compiles, what it says of them, and what the cache keeps. nvcc is hidden."""

import pickle
import re
import signal

import numpy as np
import pytest

import tvm_ffi_kernels as tfk
from tests.helpers.files import unpack, write
from tests.helpers.wheels import run_with
from tvm_ffi_kernels._build.compilers import nvcc
from tvm_ffi_kernels._build.rtc import images
from tvm_ffi_kernels._machine import nvrtc_jobs

TYPED = "using namespace tfk::cuda;\n"


def kernel(launch="1, 32", body="y(0) = 1;"):
    return f'[[tfk::launch({launch})]]\n__global__ void f(Out<float, "4"> y) {{ {body} }}\n'


def load(source, functions="f", **options):
    return tfk.load_inline("m", cuda_sources=TYPED + source, functions=functions, **options)


def compiles(capsys):
    """What `verbose` has shown to be compiled since the last look."""
    lines = capsys.readouterr().err.splitlines()
    kinds = {"nvrtc ": "kernel", "-DTFK_DRIVER_LAUNCH": "launcher", "bin/nvcc": "nvcc"}
    return sorted(kind for line in lines for mark, kind in kinds.items() if mark in line)


DEVICE_CODE = r"""
#include <cmath>
#include <cstdint>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#ifndef __align__
#define __align__(n)
#endif
#ifndef UNROLL
#define UNROLL 2
#endif
struct __align__(16) Three { float a, b, c; };
static_assert(sizeof(Three) == 16);
__device__ float cudaSquare(float x) { return std::isnan(x) ? 0 : std::pow(x, 2.f); }
#ifndef M_PI
#error the macros of <cmath> must be there
#endif
typedef struct { int a; float b; } Pair;
enum class Mode : uint8_t { kFast, kSlow };
__constant__ float kTable[2] = {1, 2};
__device__ int counter;
const int kThreads = 64;
namespace sizes {
template <class T> struct Tile {
  static constexpr int kBytes = 8 * sizeof(T);
  __device__ Tile() : lane(threadIdx.x) { __syncthreads(); }
  int lane;
};
template <> struct Tile<__half> { static constexpr int kBytes = 2; };
constexpr int64_t up(int64_t n, int64_t by) { return (n + by - 1) / by; }
}
static __device__ __forceinline__ uint lane() {
  unsigned value;
  asm("mov.u32 %0, %%laneid;" : "=r"(value));
  return value;
}
[[tfk::launch(sizes::up(y.size(0), kThreads), std::min(kThreads, int(pow(2, 5))),
              sizes::Tile<__half>::kBytes + sizes::Tile<Pair>::kBytes + sizeof(Pair))]]
__global__ void __launch_bounds__(kThreads) f(Out<float, "n"> y, Optional<In<__half, "n">> x,
                                              Mode mode = Mode::kSlow) {
  extern __shared__ float shared[];
#pragma unroll UNROLL
  for (int i = 0; i < 8; ++i) y(i) = cudaSquare(y(i));
  y(0) = std::exp(kTable[lane() & 1]) + std::max(1, atomicAdd(&counter, 1)) + M_PI + shared[0] +
         (x ? __half2float((*x)(0)) : __bfloat162float(__nv_bfloat16(INFINITY)));
}
"""


def test_device_code_builds_with_no_nvcc_and_links_no_cuda_library():
    module = load(DEVICE_CODE, cuda_compiler="nvrtc", cuda_archs="8.0;9.0+PTX")
    library = module.__tfk__.library
    assert module.f.signatures[0].cuda_archs == ("8.0", "9.0+PTX")
    assert len(re.findall(r"Used \d+ registers", library.ptxas_report)) == 2
    assert not any("libcu" in path or "nvrtc" in path for path in library.shared_libraries)


ON_ARCH = (
    "#if __CUDA_ARCH__ >= 800\nconstexpr int kN = 64;\n#else\nconstexpr int kN = 32;\n#endif\n"
)


@pytest.mark.parametrize(
    ("source", "options", "reason"),
    [
        (kernel() + "int g() { return 1; }", {}, "it has host code at m.cu:4"),
        ("int threads = 32;\n" + kernel("1, threads"), {}, "it has host code at m.cu:2"),
        ("#ifndef __CUDA_ARCH__\nvoid g() {}\n#endif\n" + kernel(), {}, "host code at m.cu:3"),
        ("struct S { void go() { cudaFree(0); } };" + kernel(), {}, "host code, cudaFree, at"),
        ("#include <vector>\n" + kernel(), {}, "NVRTC has no vector"),
        ("#include <cub/cub.cuh>\n" + kernel(), {}, "NVRTC has no cub"),
        (kernel(body="std::array<int, 2> a;"), {}, "NVRTC has no std::array, at m.cu:3"),
        ("#ifdef __CUDA_FP16_H__\n#endif\n" + kernel(), {}, "it tests __CUDA_FP16_H__"),
        ("#if BYTE_ORDER == 0\n#endif\n" + kernel(), {}, "it tests BYTE_ORDER"),
        ("#if __has_include(<mma.h>)\n#endif\n" + kernel(), {}, "it asks for mma.h"),
        (kernel(), {"extra_cuda_cflags": "-rdc=true"}, "NVRTC does not take -rdc=true"),
        (kernel(), {"extra_ldflags": "-lcublas"}, "it links libcublas"),
        (ON_ARCH + kernel("1, kN"), {}, "what its launch uses depends on __CUDA_ARCH__"),
        ("using W = long double;" + kernel("1, 1, sizeof(W)"), {}, "uses long double"),
        (
            "const float a = 1, b = a * 2;" + kernel(body="y(0) = b;"),
            {},
            "hint: declare the",
        ),
    ],
)
def test_what_nvrtc_may_not_build_is_refused_with_the_reason(source, options, reason):
    with pytest.raises(tfk.BuildError, match=re.escape(reason)):
        load(source, cuda_compiler="nvrtc", **options)


def test_with_no_nvcc_the_error_says_why_it_is_needed(monkeypatch):
    def missing():
        raise tfk.ToolchainError("no nvcc was found")

    monkeypatch.setattr(nvcc, "find_nvcc", missing)
    with pytest.raises(tfk.BuildError, match="hint: add the header's folder"):
        load('#include "mine.cuh"\n' + kernel())
    with pytest.raises(tfk.ToolchainError, match=r"(?s)nvcc.*it has host code at m\.cu:4"):
        load(kernel() + "int g() { return 1; }")


@pytest.mark.nvcc
def test_host_code_goes_to_nvcc_and_verbose_says_why(cache, capsys):
    source = "int threads() { return 32; }\n" + kernel("1, threads()")
    assert load(source, ["f", "threads"], verbose=True).threads() == 32
    assert "m goes to nvcc: it has host code at m.cu:2\n" in capsys.readouterr().err
    load(source, ["f", "threads"], verbose=True)
    assert capsys.readouterr().err.startswith("m: cached at ")


def test_star_exports_a_constexpr_helper_too():
    source = "constexpr int twice(int n) { return 2 * n; }\n" + kernel("1, twice(16)")
    assert load(source, "*").twice(4) == 8


def test_launcher_sees_a_device_overload():
    source = """template <class T> __host__ __device__ T widened(T x) { return x; }
    __device__ double widened(float x) { return x; }
    constexpr int bytes() { return sizeof(widened(1.f)); }
    __host__ __device__ int size() { return bytes(); }
    """
    assert load(source + kernel("1, 1, bytes()"), ["f", "size"]).size() == 8


@pytest.mark.nvcc
def test_function_that_another_source_calls_goes_to_nvcc():
    cuda = TYPED + "__host__ __device__ int twice(int x) { return 2 * x; }" + kernel()
    cpp = "int twice(int); int g(int x) { return twice(x); }"
    assert tfk.load_inline("m", cpp, cuda, ["f", "g"]).g(2) == 4


def test_each_architecture_gets_its_own_view_of_the_source():
    body = '\n#if __CUDA_ARCH__ >= 900\nasm("griddepcontrol.wait;");\n#endif\n'
    assert load(ON_ARCH + kernel(body=body + "y(0) = kN;"), cuda_archs="8.0;9.0").f
    with pytest.raises(tfk.BuildError, match=r"needs a newer architecture than 8\.0"):
        load(kernel(body='asm("griddepcontrol.wait;");'), cuda_archs="8.0")


@pytest.mark.parametrize("launch", ["1, kN", "1, 1, sizeof(S)"])
def test_sides_that_disagree_do_not_link(launch, monkeypatch):
    text_of = images.device_text
    monkeypatch.setattr(images, "device_text", lambda *a: text_of(*a).replace(b"= 77;", b"= 78;"))
    source = "constexpr int kN = 77; struct S { char bytes[kN]; };"
    with pytest.raises(tfk.BuildError, match="disagree on a layout or a constant"):
        load(source + kernel(launch), cuda_compiler="nvrtc")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            kernel(body="y(0) = totl;"),
            r'm\.cu:3:\d+: error: identifier "totl" is undefined\n +3 \|',
        ),
        (kernel(body="y(0) = 1"), r'm\.cu:3:\d+: error: expected a ";"'),
        (kernel(body="if (true) {"), r"m\.cu:3:\d+: error: expected a "),
        (kernel("1,\n  thraeds"), r"m\.cu:3:\d+: error: .*thraeds.*\n +3 \|   thraeds"),
        (kernel("1"), r"(?s)m\.cu:2:\d+: error: .*hint: a launch takes a grid and a block"),
        (kernel().replace("launch", "lanch"), r"f \(.*2\) has .* did you mean tfk::launch"),
        (kernel().replace("__global__", "__device__"), "but is not __global__"),
        (kernel("1, 2").partition(" {")[0] + ";" + kernel(), "on an earlier declaration"),
        (
            "template <class T> __global__ void f(T*) {}\n"
            "template <> [[tfk::launch(1, 1)]] __global__ void f<int>(int*) {}",
            "is a specialization",
        ),
        (
            f"constexpr int B = 1; namespace n {{ {kernel('1, B')} constexpr int B = 2; }}",
            "is launched with B, which is declared again later",
        ),
        ("[[tfk::launch(1, 1)]] __global__ void f(float3 v) {}", "takes numbers, pointers"),
        (kernel("y(0), 1"), r"m\.cu:2:\d+: error: .* can read sizes but no element"),
        (kernel().replace("void f", "void g"), 'no function named "f" in m.cu; did you mean|m.cu;'),
        ('[[tfk::launch(1, 1)]] __global__ void f(tfk::cpu::In<float, "n"> x) {}', "tfk::cuda"),
    ],
)
def test_mistake_is_reported_at_its_line_with_no_second_compiler(source, message):
    with pytest.raises(tfk.BuildError, match=message):
        load(source)


def test_warning_is_shown_once_at_its_line(cache):
    with pytest.warns(tfk.CompilerWarning, match=r'm\.cu:3:\d+: warning: variable "idle"') as said:
        load(kernel(body="int idle;"), cuda_archs="8.0;9.0")
    assert len(said) == 1


def test_cache_follows_headers_and_keeps_a_launcher_that_has_not_changed(cache, tmp_path, capsys):
    folder = tmp_path / "mes noyaux é"
    source = write(
        folder / "f.cu", f'\ufeff#include "h.cuh"\n{TYPED}{kernel("1, kN", "y(0) = g();")}'
    )

    def after(threads, value):
        text = f"constexpr int kN = {threads};\r\n__device__ int g() {{ return {value}; }}\r\n"
        write(folder / "h.cuh", text)
        tfk.load("m", source, "f", verbose=True)
        return compiles(capsys)

    assert after(32, 1) == ["kernel", "launcher"]
    assert after(32, 1) == []
    assert after(32, 2) == ["kernel"]
    assert after(64, 2) == ["kernel", "launcher"]


def test_flags_and_defines_reach_the_kernel():
    source = kernel("1, THREADS", "static_assert(T == 3); y(0) = y(1) / y(2);")
    flags = ["--use_fast_math", "-O2", "-D", "THREADS=32", "-Xptxas", "-O1"]
    path = load(source, extra_cuda_cflags=flags, defines={"T": 3}).__tfk__.library.path
    with open(path, "rb") as file:
        assert b"div.approx" in file.read()


def test_ctrl_c_stops_a_compile_and_the_next_one_works(cache, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(nvrtc_jobs.Job, "wait", lambda *_: signal.default_int_handler(2, None))
        load(kernel())
    assert not list(cache.glob("**/tfk_stand_ins"))
    assert load(kernel()).f


STATE = """
__device__ int counter;
__device__ const int kSteps[2] = {1, 2};
__constant__ int kMore[2] = {3, 4};
template <bool COUNTS> [[tfk::launch(1, 1)]] __global__ void f(Out<int, "4"> y) {
  y(0) = kSteps[y(1)] + kMore[y(2)];
  if constexpr (COUNTS) printf("%d", ++counter);
}"""


def test_late_instance_may_read_tables_but_not_have_its_own_variable():
    f = load(STATE).f
    f.specialize(COUNTS=False)
    with pytest.raises(tfk.BuildError, match="it uses counter, and would have a copy"):
        f.specialize(COUNTS=True)


CPU = 'void f(tfk::cpu::Out<float, "4"> y) { y(0) = 7; }'


def test_cpu_source_beside_it_goes_into_a_pickle_and_a_wheel(tmp_path, run_python):
    module = tfk.load_inline("m", CPU, TYPED + kernel(), "f", cuda_compiler="nvrtc")
    assert module.f(np.zeros(4, np.float32))[0] == 7
    use = "print(f(numpy.zeros(4, 'f'))[0], [each.device for each in f.signatures])"
    (tmp_path / "sent").write_bytes(pickle.dumps(module.f))
    script = f"import numpy, pickle; f = pickle.load(open('sent', 'rb')); {use}"
    assert run_python(script, env={"TFK_CACHE_DIR": tmp_path / "a"}) == "7.0 ['cpu', 'cuda']\n"
    site = unpack(tfk.build_wheel(module, "both", "1", tmp_path), tmp_path / "site")
    assert run_with(site, f"import numpy; from both import f; {use}") == "7.0 ['cpu', 'cuda']\n"
