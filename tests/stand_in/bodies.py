"""Lets some kernels compute over the stand-in: the same source, on the CPU, in the simulator.

Each gets the grid and the arguments that nvcc's host code passed. This is no GPU result.
"""

from pathlib import Path

import tvm_ffi_kernels as tfk
from tests.helpers import EXAMPLES

KERNELS = {
    EXAMPLES / "add_one.cu": ["AddOne"],
    EXAMPLES / "rms_norm.cu": ["RmsNorm<float, 1>", "RmsNorm<float, 4>"],
    EXAMPLES / "rms_norm_backward.cu": ["InputGradient<float>", "WeightGradient<float>"],
    Path(__file__).parents[1] / "gpu/simple_kernels.cuh": [
        "Convert<float, float>",
        "Read",
        "Count",
        "Fill",
        "Add",
    ],
}

_BIND = """
using Bound = std::function<void()>;
extern "C" void stand_in_set_body(const char*, Bound (*)(const unsigned*, const unsigned*, void**));

template <auto kernel, class... Parameters>
bool SetBody(const char* name, void (*)(Parameters...)) {
  stand_in_set_body(name, [](const unsigned* grid, const unsigned* block, void** values) -> Bound {
    auto launch = tfk::launch(kernel, {grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]});
    std::tuple<Parameters...> copies{*static_cast<Parameters*>(*values++)...};
    return [=] { std::apply(launch, copies); };
  });
  return true;
}
"""


def install(stand_ins):
    parts = ["#include <functional>\n#include <tuple>", _BIND]
    for path, names in KERNELS.items():
        calls = " && ".join(f'SetBody<{name}>("{name}", {name})' for name in names)
        parts.append(f"namespace {path.stem}_cu {{\n{path.read_text()}\nbool is_set = {calls};\n}}")
    # The checks would not know the stand-in's memory.
    tfk.load_inline(
        "bodies", None, parts, simulate="unchecked", extra_ldflags=stand_ins.driver._name
    )
