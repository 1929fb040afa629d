import pytest

import tvm_ffi_kernels as tfk

pytestmark = [pytest.mark.gpu, pytest.mark.real_gpu]

SOURCE = r"""
#include <cstdio>
using namespace tfk::cuda;

__global__ void Twice(const float* x, float* y, int64_t count, int64_t skip) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count && i != skip) y[i] = 2 * x[i];
}
void twice(In<float, "n"> x, Out<float, "n"> y, int64_t skip = -1) {
  tfk::launch(Twice, (x.size(0) + 255) / 256, 256)(x.data(), y.data(), x.size(0), skip);
}

__global__ void Spin(unsigned long long nanoseconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}
void twice_after_2_ms(In<float, "n"> x, Out<float, "n"> y) {
  tfk::launch(Spin, 1, 1)(2'000'000);
  twice(x, y);
}

__global__ void Greet() { printf("from the GPU\n"); }
void greet() { tfk::launch(Greet, 1, 1)(); }
"""


@pytest.fixture(scope="module")
def mod():
    return tfk.load_inline("timed", None, SOURCE, ["twice", "twice_after_2_ms", "greet"])


@pytest.fixture(params=["torch", "cupy", "jax"])
def ones(request):
    if request.param == "torch":
        import torch

        return lambda n: torch.ones(n, device="cuda")
    if request.param == "cupy":
        return lambda n: request.getfixturevalue("cupy").ones(n, "float32")
    return lambda n: request.getfixturevalue("gpu_jax").numpy.ones(n, "float32")


def test_the_gpus_time_is_measured_and_not_the_launchs(mod, ones):
    report = tfk.benchmark(mod.twice_after_2_ms, lambda x: x * 2, ones, [1000])
    assert "cold cache" in report.clock
    assert report.rows[0].seconds > 1.5e-3 and report.rows[0].bytes == 8000


@pytest.mark.parametrize("ones", ["torch", "cupy"], indirect=True)
def test_an_unwritten_element_shows(mod, ones):
    with pytest.raises(AssertionError, match=r"not written in 1 of 1,000 elements, first at \[7\]"):
        tfk.benchmark(mod.twice, lambda x, skip: x * 2, lambda n: (ones(n), 7), [1000])


def test_the_events_are_on_the_current_stream(mod):
    import torch

    with torch.cuda.stream(torch.cuda.Stream()):
        report = tfk.benchmark(
            mod.twice_after_2_ms, lambda x: x * 2, lambda n: torch.ones(n, device="cuda"), [1000]
        )
    assert report.rows[0].seconds > 1.5e-3


def test_the_end_of_a_cell_brings_out_a_kernels_printf(mod, capsys):
    from tvm_ffi_kernels._notebook import native_output

    relay = native_output.Relay()
    try:
        mod.greet()
        native_output.wait_for_gpu()
    finally:
        relay.stop()
    assert capsys.readouterr().out == "from the GPU\n"


def test_the_doctor_runs_its_probe_on_the_gpu(run_python):
    report = run_python("from tvm_ffi_kernels._cli import main; raise SystemExit(main(['doctor']))")
    assert "run on GPU 0" in report and "pass on cpu and cuda" in report
