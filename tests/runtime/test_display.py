import pytest
from IPython.lib.pretty import pretty

import tvm_ffi_kernels as tfk
from tvm_ffi_kernels._runtime.kernels import Kernel, read_report

CUDA = """
template <int N> __global__ void tiled(float* x) {
  __shared__ float tile[N];
  tile[threadIdx.x] = x[0];
  __syncthreads();
  x[1] = tile[3];
}
namespace {
__global__ void __launch_bounds__(1024, 2) crowded(float* x) {
  float kept[64];
#pragma unroll
  for (int i = 0; i < 64; ++i) kept[i] = static_cast<volatile float*>(x)[i];
#pragma unroll
  for (int i = 64; i--;) static_cast<volatile float*>(x)[i] = kept[i];
}
}
extern "C" __global__ void f() {}
void run() {
  tiled<256><<<1, 1>>>(nullptr);
  crowded<<<1, 1>>>(nullptr);
}
"""
# From ptxas 13.0: a kernel, and a device function that it calls.
WITH_A_CALLEE = """\
ptxas info    : Compiling entry function '_Z1kPFviE' for 'sm_90a'
ptxas info    : Function properties for _Z1kPFviE
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 32 registers, used 0 barriers, 256 bytes cumulative stack size
ptxas info    : Function properties for _Z1gPf
    256 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
"""


def test_the_users_text_stays_text():
    source = 'int tag(const char* text = "<img src=x>") { return 0; }'
    module = tfk.load_inline("shown", source, functions={"tag": "<b>a</b> &\x1b[2J\nb\n\nMore."})
    html = module._repr_html_()
    assert "&lt;img src=x&gt;" in html and "&lt;b&gt;a&lt;/b&gt; &amp;" in html
    assert "<img" not in html and "<b>" not in html and "Registers" not in html
    assert pretty(module).split("\n") == [
        "Module shown: 1 function",
        "  tag(text: str = '<img src=x>') -> int",
        "      on cpu",
        "      <b>a</b> & [2J b",
    ]


@pytest.mark.nvcc
def test_a_cuda_module_shows_what_each_kernel_uses_also_when_cached():
    for _ in range(2):
        module = tfk.load_inline("uses", None, CUDA, "run", cuda_archs="8.0;9.0")
    rows = [line.split() for line in pretty(module).partition("Spill loads\n")[2].split("\n")]
    names = ("crowded", "f", "tiled<256>")
    assert [row[:2] for row in rows] == [[n, arch] for n in names for arch in ("sm_80", "sm_90")]
    crowded, tiled = (Kernel(*rows[i][:2], *map(int, rows[i][2:])) for i in (0, 4))
    assert crowded.registers == 32 and crowded.spill_stores > 0 and crowded.spill_loads > 0
    assert (tiled.shared_bytes, tiled.spill_stores) == (1024, 0)
    assert "tiled&lt;256&gt;" in module._repr_html_()
    assert "cuda (8.0, 9.0)" in tfk.load_module(module.__file__)._repr_html_()


def test_a_callees_figures_are_not_the_kernels():
    assert read_report(WITH_A_CALLEE) == [("_Z1kPFviE", Kernel("k", "sm_90a", 32, 0, 0, 0, 0))]
