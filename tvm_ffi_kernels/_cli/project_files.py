"""The text of the project that `tfk new` makes."""

FIRST_STEPS = ("pip install --no-build-isolation -e '.[test]'", "pytest")

_PYPROJECT = """\
[build-system]
requires = ["tvm-ffi-kernels[{extras}]"]
build-backend = "tvm_ffi_kernels.backend"

[project]
name = "{name}"
version = "0.1.0"
readme = "README.md"
requires-python = ">=3.11"
dependencies = ["tvm-ffi-kernels"]

[project.optional-dependencies]
test = ["numpy", "pytest"]

[tool.tvm-ffi-kernels.modules."{package}.ops"]
sources = [{sources}]
functions = ["scale"]
"""

_README = """\
# {name}

Kernels for any DLPack tensor, built with tvm-ffi-kernels.

```python
import numpy as np
from {package}.ops import scale

scale(np.ones(3, np.float32), factor=3)  # array([3., 3., 3.], dtype=float32)
```

## Develop

With `tvm-ffi-kernels[{extras}]` installed:

```sh
{steps}
```

An edit is built on the next import. To add a function, write it in {files} and list it
under `functions` in `pyproject.toml`. For clangd, run
`tfk build {plain_files} -f scale --compile-commands`.

## Ship

```sh
pip wheel --no-build-isolation --no-deps -w dist .
tfk inspect dist/*.whl
```

The wheel serves every Python and every framework, and installs with no compiler.
"""

_CPU_SOURCE = """\
using namespace tfk::cpu;

/// Multiplies each element by `factor`.
void scale(In<float, "..."> x, Out<float, "..."> y, float factor = 2) {
  for (int64_t i = 0; i < x.size(0); ++i) y(i) = x(i) * factor;
}
"""

_CUDA_SOURCE = """\
using namespace tfk::cuda;

constexpr int kThreads = 256;

/// Multiplies each element by `factor`.
[[tfk::launch((x.size(0) + kThreads - 1) / kThreads, kThreads)]]
__global__ void scale(In<float, "..."> x, Out<float, "..."> y, float factor = 2) {
  int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < x.size(0)) y(i) = x(i) * factor;
}
"""

_TEST = """\
import numpy as np
import pytest

from {package}.ops import scale


def test_scale_matches_numpy():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    np.testing.assert_array_equal(scale(x, factor=3), x * 3)


def test_another_dtype_is_refused():
    with pytest.raises(TypeError, match="float32"):
        scale(np.ones(3, np.float64))
"""

_CUDA_TEST = """

def test_scale_on_a_gpu():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    x = torch.randn(1000, device="cuda")
    torch.testing.assert_close(scale(x, factor=3), x * 3)
"""


def files(name: str, package: str, with_cuda: bool) -> dict[str, str]:
    sources = {"ops.cc": _CPU_SOURCE, **({"ops.cu": _CUDA_SOURCE} if with_cuda else {})}
    fields = {
        "name": name,
        "package": package,
        "extras": "wheel,nvrtc" if with_cuda else "wheel",
        "sources": ", ".join(f'"{file}"' for file in sources),
        "files": " or ".join(f"`{file}`" for file in sources),
        "plain_files": " ".join(sources),
        "steps": "\n".join(FIRST_STEPS),
    }
    archs = 'cuda_archs = ["8.0", "9.0+PTX"]\n' if with_cuda else ""
    return {
        "pyproject.toml": _PYPROJECT.format(**fields) + archs,
        "README.md": _README.format(**fields),
        ".gitignore": "__pycache__/\n/.cache/\n/compile_commands.json\n/dist/\n",
        **sources,
        "tests/test_ops.py": _TEST.format(**fields) + (_CUDA_TEST if with_cuda else ""),
    }
