"""`tfk.code`, with the real compilers and disassemblers."""

import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from IPython.lib.pretty import pretty

import tvm_ffi_kernels as tfk
from tests.helpers import ROOT
from tests.helpers.files import write
from tests.helpers.processes import run
from tvm_ffi_kernels._code import tools
from tvm_ffi_kernels._code.device import cubins_in
from tvm_ffi_kernels._code.host import addresses_in
from tvm_ffi_kernels._runtime.demangling import short_name

KERNELS = Path(__file__).with_name("kernels.cu")
EXPORTS = ["crowded", "tiled", "tiled<double>"]
ON_THE_CPU = """using namespace tfk::cpu;
__attribute__((noinline)) int helper(int x) { return x ^ 0x1234; }
int first(int x) { return helper(x) + 0x2345; }
int second(int x) { return x ^ 0x3456; }
template <int N> void fill(Out<int, "n"> y) { y(0) = N; }
void spread(Out<int, "n"> y) {
  tfk::parallel_for(0, y.size(0), 1, [=](int64_t begin, int64_t) { y(begin) = 0x4567; });
}
TVM_FFI_DLL_EXPORT_TYPED_FUNC(lambda_, [](int x) { return x ^ 0x5678; });
extern "C" int __tvm_ffi_by_hand(void*, const TVMFFIAny*, int, TVMFFIAny* result) {
  result->v_int64 = 0x6789;
  return 0;
}"""


@pytest.fixture(scope="module", params=["nvrtc", pytest.param("nvcc", marks=pytest.mark.nvcc)])
def module(request):
    module = tfk.load("m", KERNELS, EXPORTS, cuda_archs="8.0;9.0", cuda_compiler=request.param)
    module.tiled.specialize(T="float32", N=64)
    return module


@pytest.fixture(scope="module")
def bare():
    return tfk.load("bare", KERNELS, EXPORTS, cuda_archs="8.0")


@pytest.fixture(scope="module")
def cpu():
    return tfk.load_inline(
        "cpu", ON_THE_CPU, None, ["first", "second", "fill", "spread"], openmp=True
    )


def in_ptx(code):
    modules = re.findall(r"(?s)\.target (sm_\d+)(.*?)(?=\.version|$)", code.ptx)
    entries = (
        (arch, each) for arch, text in modules for each in re.findall(r"\.entry (\w+)", text)
    )
    return sorted((short_name(symbol), arch) for arch, symbol in entries)


def in_sass(code):
    return sorted(re.findall(r"(?m)^// (.*), for (sm_\d+)$", code.sass))


def in_records(code):
    return [(kernel.name, kernel.arch) for kernel in code.kernels]


def constants(code):
    return set(re.findall(r"\b0x(\d{4})\b(?![(\]])", re.sub("<.*>", "", code.assembly)))


def test_each_form_has_the_kernels_of_what_was_asked_for_and_no_others(module):
    late = module.tiled.specialize(T="float32", N=64)
    for subject, names in [
        (module, ["crowded", "tiled<double, 256>", "tiled<float, 64>"]),
        (module.crowded, ["crowded"]),
        (module.tiled.specialize(N=256), ["tiled<double, 256>"]),
        (late, ["tiled<float, 64>"]),
    ]:
        code = tfk.code(subject)
        expected = [(name, arch) for name in names for arch in ("sm_80", "sm_90")]
        assert in_records(code) == in_ptx(code) == in_sass(code) == expected
    assert "bar.sync" in code.ptx and "BAR.SYNC" in code.sass and "tfk_launcher" in code.assembly


def test_records_have_registers_shared_memory_and_spills(module):
    crowded = tfk.code(module.crowded).kernels[0]
    assert crowded.registers == 32 and crowded.shared_bytes == 0
    assert min(crowded.stack_bytes, crowded.spill_stores, crowded.spill_loads) > 0
    tiled = [(k.shared_bytes, k.spill_stores) for k in tfk.code(module.tiled).kernels]
    assert tiled == [(2048, 0), (2048, 0), (256, 0), (256, 0)]


def test_table_has_late_instances_and_each_kernel_once(module):
    rows = pretty(module).partition("Spill loads\n")[2].split("\n")
    assert [tuple(re.split("  +", row)) for row in rows] == [
        tuple(map(str, kernel)) for kernel in tfk.code(module).kernels
    ]
    assert len(rows) == 6 and "tiled&lt;float, 64&gt;" in module._repr_html_()


@pytest.mark.nvcc
def test_ptx_of_one_function_assembles_to_the_same_registers(bare, tmp_path):
    code = tfk.code(bare.crowded)
    assert "tfk_agreed" not in code.ptx
    file = write(tmp_path / "k.ptx", code.ptx)
    run("nvcc", "-cubin", "-arch=sm_80", file, "-o", tmp_path / "k.cubin")
    listing = tools.output_of(tools.NVDISASM, ["-c"], (tmp_path / "k.cubin").read_bytes())
    assert re.findall(r"REGISTERS=(\d+)", listing) == [str(code.kernels[0].registers)]


@pytest.mark.nvcc
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("flags", [[], ["-rdc=true"]])
def test_host_function_has_the_kernels_that_it_launches(flags):
    options = {"defines": "WITH_HOST_CODE", "extra_cuda_cflags": ["-arch=sm_80", *flags]}
    code = tfk.code(tfk.load("m", KERNELS, "host", **options).host)
    expected = [(name, "sm_80") for name in ("f", "hidden", "in_table", "in_table_too")]
    assert in_records(code) == in_ptx(code) == expected
    assert in_sass(code) == sorted(expected + [("halved", "sm_80")] * len(flags))


def test_ptx_is_of_the_code_that_was_loaded_and_is_built_once(tmp_path, monkeypatch):
    source = "[[tfk::launch(1, 1)]] __global__ void k(int* x) { *x = 1111; }"
    monkeypatch.setenv("TFK_CUDA_ARCHS", "8.6")
    cache = tmp_path / "own"
    module = tfk.load("m", write(tmp_path / "k.cu", source), "k", build_directory=cache)
    write(tmp_path / "k.cu", source.replace("1111", "2222"))
    monkeypatch.setenv("TFK_CUDA_ARCHS", "9.0")
    ptx = tfk.code(module).ptx
    assert "1111" in ptx and ".target sm_86" in ptx
    assert len([*cache.glob("*/libraries/*/*.so")]) == 2
    monkeypatch.setenv("TFK_NO_JIT", "1")
    assert tfk.code(module.k).ptx == ptx


def test_pickle_gives_the_same_in_another_process(bare, run_python, tmp_path):
    late = bare.tiled.specialize(T="int32")
    (tmp_path / "p").write_bytes(pickle.dumps((bare.crowded, late)))
    script = """
    import pickle, tvm_ffi_kernels as tfk
    crowded, late = pickle.load(open("p", "rb"))
    for code in map(tfk.code, (crowded, late.specialize())):
        print(code.kernels, code.ptx, code.sass, code.assembly)
    """
    codes = map(tfk.code, (bare.crowded, late))
    assert run_python(script) == "".join(
        f"{c.kernels} {c.ptx} {c.sass} {c.assembly}\n" for c in codes
    )


def test_library_with_no_sources_gives_what_it_holds(bare, tmp_path):
    run("strip", bare.__file__, "-o", tmp_path / "stripped.so")  # as a wheel's is
    code = tfk.code(tfk.load_module(tmp_path / "stripped.so").crowded)
    assert code.sass == tfk.code(bare.crowded).sass
    for name, why in ("ptx", "no sources"), ("kernels", "no sources"), ("assembly", "stripped of"):
        with pytest.raises(tfk.BuildError, match=f"{why}.*load the sources with tfk.load"):
            getattr(code, name)


def test_library_of_an_earlier_release_says_so():
    module = tfk.load_module(next((ROOT / "tests/released").glob("**/*.so")))
    with pytest.raises(tfk.BuildError, match="earlier release"):
        _ = tfk.code(module).assembly


def test_assembly_has_a_function_and_what_it_calls(cpu):
    expected = {"first": {"1234", "2345"}, "second": {"3456"}, "spread": {"4567"}}
    expected |= {"lambda_": {"5678"}, "by_hand": {"6789"}}
    every = set().union(*expected.values())
    assert {name: constants(tfk.code(cpu[name])) & every for name in expected} == expected
    assert constants(tfk.code(cpu)) >= every
    code = tfk.code(cpu.first)
    assert re.findall(r"(?m)^(\S+):$", code.assembly) == ["first", "helper"]
    assert (code.kernels, code.ptx, code.sass) == ((), "", "")
    assert tfk.code(tfk.load_module(cpu.__file__).first).assembly == code.assembly


def test_template_has_the_instances_that_are_built(cpu):
    with pytest.raises(ValueError, match=r"no such instance of fill .* fill.specialize"):
        tfk.code(cpu.fill)
    for n in 0x1111, 0x2222:
        cpu.fill(np.zeros(1, np.int32), N=n)
    assert constants(tfk.code(cpu.fill)) == {"1111", "2222"}
    assert constants(tfk.code(cpu.fill.specialize(N=0x2222))) == {"2222"}


def test_operator_stands_for_its_function(cpu):
    from tvm_ffi_kernels.torch import op

    assert tfk.code(op(cpu.spread)).assembly == tfk.code(cpu.spread).assembly


def test_tuned_function_has_its_winner_and_no_loser():
    source = """template <int N> void copy(tfk::cpu::In<int, "n"> x, tfk::cpu::Out<int, "n"> y) {
      for (int i = 0; i < x.size(0); ++i) y(i) = x(i) == N ? 0 : x(i);
    }"""
    tuned = tfk.autotune(tfk.load_inline("t", source, None, "copy").copy, {"N": [0x1111, 0x2222]})
    x = np.ones(4, np.int32)
    best = tuned.tune(x).best["N"]
    tuned(x)
    assert constants(tfk.code(tuned)) & {"1111", "2222"} == {f"{best:x}"}


@pytest.mark.nvcc
def test_embedded_cubin_is_not_taken_for_our_own(bare):
    (cubin,) = cubins_in(Path(bare.__file__).read_bytes())
    # Without the name by which NVRTC's cubins are known, as one from another compiler would be.
    image = cubin.replace(b"tfk_agreed", b"any_symbol")
    module = tfk.load_inline("e", "void f() {}", None, "f", embed_cubin={"a": image})
    code = tfk.code(module)
    assert image in Path(module.__file__).read_bytes()
    assert (code.kernels, code.ptx, code.sass) == ((), "", "")


def test_anything_else_is_refused():
    with pytest.raises(TypeError, match="takes a kernel function or its module, not <built-in"):
        tfk.code(len)


def test_replaced_file_is_not_read(cpu, bare, tmp_path):
    module = tfk.load_module(shutil.copy(cpu.__file__, tmp_path / "m.so"))
    Path(shutil.copy(bare.__file__, tmp_path / "new")).replace(tmp_path / "m.so")
    with pytest.raises(OSError, match="has been replaced or removed"):
        _ = tfk.code(module).assembly


def test_missing_disassembler_names_its_package(bare, monkeypatch):
    code = tfk.code(bare)
    assert code.kernels
    monkeypatch.setattr(tools, "which", lambda name: None)
    with pytest.raises(tfk.ToolchainError, match="pip install nvidia-cuda-nvdisasm"):
        _ = code.sass


def test_aarch64_address_is_put_together_from_its_page():
    lines = ["adrp\tx1, 3000 <f+0x10>", "add\tx2, sp, #0x10", "add\tx0, x1, #0x6f0"]
    lines += ["ldr\tx3, [x1, #16]", "bl\t1200 <g>"]
    assert list(addresses_in(lines)) == [0x36F0, 0x3010, 0x1200]
