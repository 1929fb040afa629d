"""Takes each barrier and each bounds guard out of the CUDA examples in turn.

The simulator must report it, or else the results must still be right. One build holds every mutant.
"""

import re
from pathlib import Path

import pytest
import torch

import tvm_ffi_kernels as tfk
from tests.helpers import EXAMPLES
from tests.operators import rms_norm_cases

from . import checks

TILES = Path(tfk.include_dir()) / "tfk/device/tile.h"
# A guard that leads out of the kernel is false once it is taken out, and the others are true.
GUARDS = {
    "add_one": ["first + 4 <= count", "i < count"],
    "attention": ["i * kWarp + lane < D", "j < s", "d < D"],
    "matmul": ["y < c.size(0)", "x < c.size(1)"],
    "rms_norm": ["j < packs"],
    "rms_norm_backward": ["j < cols", "j < x.size(1)", "i < x.size(0)"],
    "softmax": ["lane < blockDim.x / kWarp", "j < packs"],
    "transpose": ["row >= x.size(0)", "col >= x.size(1)"],
    "tile": ["item < kItems", "index < span.size(Axis)", "index >= 0"],
}
HARMLESS = {"tile: index >= 0": "no example moves a tile that starts before its matrix"}
FUNCTIONS = {
    "attention": ["attention<float, 40>"],
    "matmul": ["matmul<32, 32, 16>"],
    "rms_norm": ["rms_norm<float>"],
    "rms_norm_backward": ["rms_norm_backward<float>"],
}


def text_of(name):
    return (TILES if name == "tile" else EXAMPLES / f"{name}.cu").read_text()


def mutated():
    """Each source with its switches, and the name of each mutant."""
    texts, names = {}, []
    for name, guards in GUARDS.items():

        def switch(found, name=name):
            title = f"{name}: {found[0]}"
            names.append(title + "'" * sum(each.rstrip("'") == title for each in names))
            is_out = f"(mutant == {len(names)})"
            if found[0] == "__syncthreads()":
                return f"if (!{is_out}) __syncthreads()"
            exits = found[0].startswith(("row", "col"))
            return f"(!{is_out} && {found[0]})" if exits else f"({is_out} || {found[0]})"

        pattern = "|".join(
            rf"\b{re.escape(each)}(?![\w.])" for each in ["__syncthreads()", *guards]
        )
        texts[name] = re.sub(pattern, switch, text_of(name))
    return texts, names


TEXTS, MUTANTS = mutated()


@pytest.fixture(scope="module")
def module():
    parts = ["__managed__ int mutant;\nvoid mutate(int number) { mutant = number; }"]
    parts.append("#undef TFK_DEVICE_TILE_H_\n" + TEXTS["tile"])
    functions = ["mutate"]
    for name in GUARDS.keys() - {"tile"}:  # Their helpers share names, so each gets a namespace.
        parts.append(f"namespace {name}_cu {{\n{TEXTS[name]}}}")
        functions += [f"{name}_cu::{each}" for each in FUNCTIONS.get(name, [name])]
    parts[2:], functions = sorted(parts[2:]), sorted(functions)
    return tfk.load_inline(
        "mutants", None, parts, functions, defines="TFK_DEVICE_TILE_H_", simulate=True
    )


def run_example(module, name):
    """On sizes that fill no vector, warp or tile."""
    examples, x = checks.ExampleChecks(), torch.randn(33, 70)
    if name == "add_one":
        examples.test_add_one(module, (1025,))
    elif name == "attention":
        checks.AttentionChecks().test_attention(module.attention, torch.float32, 40)
    elif name in ("matmul", "tile"):
        torch.testing.assert_close(
            module.matmul(x, x.T.contiguous()), x @ x.T, rtol=1e-4, atol=1e-4
        )
    elif name.startswith("rms_norm"):
        rms_norm_cases.check_torch_gradients(module, "cpu", (3, 70), torch.float32)
    elif name == "softmax":
        examples.test_softmax(module, (2, 70))
    if name in ("transpose", "tile"):
        examples.test_transpose(module, (68, 36))


def test_every_cuda_example_and_every_guard_in_one_is_listed():
    assert {path.stem for path in EXAMPLES.glob("*.cu")} == GUARDS.keys() - {"tile"}
    for name, guards in GUARDS.items():
        assert all(f"{name}: {guard}" in MUTANTS for guard in guards)
        for line in re.findall(r"(?:\bif \(|return ).* [<>]=? .*", TEXTS[name] * (name != "tile")):
            assert "mutant" in line, line


@pytest.mark.parametrize("name", GUARDS)
def test_example_with_nothing_taken_out_is_clean(module, name):
    module.mutate(0)
    run_example(module, name)


@pytest.mark.parametrize("mutant", MUTANTS)
def test_mutant_is_reported_or_harmless(module, mutant):
    module.mutate(MUTANTS.index(mutant) + 1)
    name = mutant.partition(":")[0]
    if mutant in HARMLESS:
        run_example(module, name)
        return
    expected = (
        "a race|before anything has written" if "__sync" in mutant else "outside|a race|before any"
    )
    with pytest.raises(tfk.SimulationError, match=expected):
        run_example(module, name)
