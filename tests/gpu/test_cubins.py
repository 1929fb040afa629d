"""An embedded image, and a callable between a kernel's launches."""

import pytest
import torch

import tvm_ffi_kernels as tfk
from tests.helpers import cubins

pytestmark = [pytest.mark.gpu, pytest.mark.real_gpu]

BETWEEN = """
__global__ void Twice(float* x, int64_t n) {
  for (int64_t i = threadIdx.x; i < n; i += blockDim.x) x[i] *= 2;
}
void between(tfk::cuda::InOut<float, "n"> x, tvm::ffi::Function f) {
  tfk::launch(Twice, 1, 256)(x.data(), x.size(0));
  f(x.slice({1}, {x.size(0) - 1}));
  tfk::launch(Twice, 1, 256)(x.data(), x.size(0));
}"""


@pytest.mark.parametrize(
    ("kind", "api"), [("cubin", "runtime"), ("cubin", "driver"), ("ptx", "driver")]
)
def test_embedded_image_computes_on_a_side_stream(tmp_path, kind, api):
    arch = "sm_{}{}".format(*torch.cuda.get_device_capability())
    module = cubins.load(cubins.compiled(tmp_path, kind, arch), api)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.arange(1000.0, device="cuda")
        module.copy(x, y := torch.empty_like(x))
        module.copy_with_shared(y, -1, 40 * 1024)
        assert torch.equal(y, x)


def test_callables_work_comes_between_the_launches():
    module = tfk.load_inline("between", cuda_sources=BETWEEN, functions="between")
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.ones(1 << 22, device="cuda")
        module.between(x, lambda rest: rest.add_(1))
        assert (x[0].item(), x[1:].unique().tolist()) == (4, [6])
