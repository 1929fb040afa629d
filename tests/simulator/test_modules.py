"""A simulated module among the other features."""

import pickle
import sys
from textwrap import dedent

import numpy as np
import pytest
import torch

import tvm_ffi_kernels as tfk
from tests.build.test_debugging import under_gdb
from tests.helpers.files import write
from tests.helpers.processes import run
from tvm_ffi_kernels.torch import op

ON_CPU = """
void square(tfk::cpu::In<double, "n"> x, tfk::cpu::Out<double, "n"> y) { y(0) = -1; }
template <class T>
void fill(tfk::cpu::In<T, "n"> x, tfk::cpu::Out<T, "n"> y) { y(0) = -1; }
int only_on_cpu(tfk::cpu::In<float, "n"> x) { return x(0); }

#include <cuda_runtime.h>
void launch_count(float* y, int64_t n, cudaStream_t stream);
tvm::ffi::Tensor count_like(tvm::ffi::TensorView x) {
  TVM_FFI_ICHECK_EQ(x.device().device_type, kDLCUDA);
  auto y = tvm::ffi::Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, x.shape(), x.dtype(), x.device());
  launch_count(static_cast<float*>(y.data_ptr()), y.numel(), nullptr);
  return y;
}
"""
ON_GPU = r"""
#include <tvm/ffi/extra/cuda/device_guard.h>
using namespace tfk::cuda;
using tvm::ffi::Tensor;

[[tfk::launch(1, x.size(0))]] __global__ void square(In<double, "n"> x, Out<double, "n"> y) {
  y(threadIdx.x) = x(threadIdx.x) * x(threadIdx.x);
}
[[tfk::launch(1, x.size(0))]]
__global__ void square_backward(In<double, "n"> x, In<double, "n"> grad_y,
    Out<double, "n"> grad_x) { grad_x(threadIdx.x) = 2 * x(threadIdx.x) * grad_y(threadIdx.x);
}

template <class T, int VALUE = 1>
[[tfk::launch(1, x.size(0))]] __global__ void fill(In<T, "n"> x, Out<T, "n"> y) {
  __shared__ T items[8];
  extern __shared__ char unused[];
  y(threadIdx.x) = items[threadIdx.x] = VALUE;
}

__global__ void Count(float* y) { y[threadIdx.x] = threadIdx.x; }
void launch_count(float* y, int64_t n, cudaStream_t stream) { Count<<<1, n, 0, stream>>>(y); }

auto count_owned(In<float, "n"> x) {
  tfk::Owned<float, 1, kDLCUDA> y = tfk::empty<float>(x, {x.size(0)});
  Count<<<1, x.size(0)>>>(y.data());
  return y;
}
void count_each(std::vector<Out<float, "n">> ys, int n) {
  for (auto y : ys) Count<<<1, 3>>>(y.data());
}

static Tensor kept;
void keep(Tensor x) { kept = x; }
Tensor count_kept() {
  tvm::ffi::CUDADeviceGuard guard(kept.device().device_id);
  Count<<<1, kept.numel()>>>(static_cast<float*>(kept.data_ptr()));
  return kept;
}
int count_through(tvm::ffi::Function make, tvm::ffi::Array<Tensor> given) {
  Tensor y = make(given[0]).cast<Tensor>();
  Count<<<1, y.numel()>>>(static_cast<float*>(y.data_ptr()));
  return y.device().device_type;
}

extern "C" int __tvm_ffi_by_hand(void*, const TVMFFIAny* args, int32_t, TVMFFIAny* result) {
  auto* x = static_cast<DLTensor*>(args[0].v_ptr);
  Count<<<1, args[1].v_int64>>>(static_cast<float*>(x->data));
  result->type_index = kTVMFFIInt, result->v_int64 = x->device.device_type;
  return 0;
}

[[tfk::launch(2, 2)]] __global__ void speak() { printf("%d.%d ", blockIdx.x, threadIdx.x); }
"""
FUNCTIONS = """square square_backward fill only_on_cpu count_like count_owned count_each keep
    count_kept count_through speak"""
ADD_ONE = """[[tfk::launch(1, 4)]] __global__ void add_one(float* x) {
  float value = x[threadIdx.x];
  x[threadIdx.x] = value + 1;
}"""


@pytest.fixture(scope="module")
def both():
    return tfk.load_inline("both", ON_CPU, ON_GPU, FUNCTIONS.split(), simulate=True)


def test_module_says_that_it_is_simulated_however_it_is_loaded(both):
    for module in both, tfk.load_module(both.__file__):
        assert repr(module).startswith("<simulated module 'both'")
        assert "simulated on the CPU" in module._repr_html_()


def test_cuda_implementation_runs_where_a_name_has_both(both):
    assert both.square(np.array([2.0, 3.0])).tolist() == [4, 9]
    assert both.only_on_cpu(np.float32([5])) == 5


def test_template_instances_are_built_at_the_call(both):
    assert both.fill(torch.zeros(2, dtype=torch.int16), VALUE=7).tolist() == [7, 7]
    with pytest.raises(tfk.SimulationError, match=r"index 8 is outside items.*\n.*both.cu:18\n"):
        both.fill(torch.zeros(9, dtype=torch.int16), VALUE=7)


def test_gradcheck_runs_on_a_cuda_backward(both):
    x = torch.randn(5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(op(both.square, backward=both.square_backward), x)


def test_plain_code_sees_cuda_tensors_and_its_results_are_on_the_cpu(both):
    for x in torch.ones(3), np.ones(3, np.float32):
        for y in both.count_like(x), both.count_owned(x):
            assert type(y) is type(x) and y.tolist() == [0, 1, 2]


def test_operator_may_return_an_owned_tensor(both):
    assert op(both.count_owned)(torch.ones(3)).tolist() == [0, 1, 2]


def test_item_of_a_list_is_named(both):
    assert [y.tolist() for y in both.count_each([torch.empty(3)], 3)] == [[0, 1, 2]]
    with pytest.raises(tfk.SimulationError, match=r"ys\[0\]\[2\] is outside ys\[0\]"):
        both.count_each([torch.empty(2)], 2)


def test_tensor_that_was_kept_may_be_used_in_a_later_call(both):
    both.keep(x := np.ones(3, np.float32))
    assert np.from_dlpack(both.count_kept()).tolist() == x.tolist() == [0, 1, 2]


def test_python_callable_gets_and_gives_cpu_tensors(both):
    x, y, seen = torch.ones(2), torch.ones(3), []
    assert both.count_through(lambda given: seen.append(given) or y, [x]) == 2  # kDLCUDA
    assert seen[0] is x and y.tolist() == [0, 1, 2]
    with pytest.raises(ZeroDivisionError):
        both.count_through(lambda _: 1 / 0, [x])


def test_function_that_is_exported_by_hand_is_simulated_too(both):
    x = np.ones(2, np.float32)
    assert both.by_hand(x, 2) == 2 and x.tolist() == [0, 1]
    with pytest.raises(tfk.SimulationError, match=r"argument 1\[2\] is outside"):
        both.by_hand(x, 3)


def test_printf_is_seen_in_the_same_order_each_time(both, capfd):
    both.speak()
    assert capfd.readouterr().out == "0.0 0.1 1.0 1.1 "


def test_pickle_stays_simulated_and_its_findings_keep_their_lines(both, run_python, tmp_path):
    (tmp_path / "both").write_bytes(pickle.dumps(both))
    script = """
        import pickle, sys, numpy as np
        both = pickle.load(open(sys.argv[1], "rb"))
        print(both, both.fill(np.zeros(1, "i1"), VALUE=3))
        try:
            both.by_hand(np.zeros(1, "f"), 2)
        except RuntimeError as error:
            print(error)
    """
    output = run_python(script, tmp_path / "both")
    assert "<simulated module" in output and "> [3]" in output
    assert "at both.cu:21\n      __global__ void Count(float* y) {" in output


def test_wheel_refuses_it(both, tmp_path):
    with pytest.raises(ValueError, match="both is simulated, but a wheel holds code for a GPU"):
        tfk.build_wheel(both, name="both", version="1", out_dir=tmp_path)


def test_setting_applies_unless_the_option_is_given_or_there_is_no_cuda(monkeypatch):
    from tvm_ffi_kernels._loader import inline_spec_for

    assert inline_spec_for("m", None, ADD_ONE).simulate == ""
    for setting, mode in ("1", "checked"), ("unchecked", "unchecked"), ("0", ""):
        monkeypatch.setenv("TFK_SIMULATE", setting)
        assert inline_spec_for("m", None, ADD_ONE).simulate == mode
        assert inline_spec_for("m", None, ADD_ONE, simulate=False).simulate == ""
        assert inline_spec_for("m", "int f();").simulate == ""
    with pytest.raises(ValueError, match="simulate is True, False or \"unchecked\", not 'yes'"):
        inline_spec_for("m", None, ADD_ONE, simulate="yes")
    monkeypatch.setenv("TFK_SIMULATE", "maybe")
    with pytest.raises(ValueError, match="TFK_SIMULATE is 1, 0 or unchecked, not 'maybe'"):
        inline_spec_for("m", None, ADD_ONE)


def test_command_builds_a_file_as_people_save_it_and_unchecked_finds_nothing(tmp_path):
    path = tmp_path / "déjà vu.cu"
    path.write_bytes(b"\xef\xbb\xbf" + ADD_ONE.replace("\n", "\r\n").encode())
    command = [sys.executable, "-m", "tvm_ffi_kernels", "build", path, "--name=k", "-f", "add_one"]
    whole = np.zeros(4, np.float32)
    run(*command, "--simulate", "-o", tmp_path / "checked.so")
    with pytest.raises(tfk.SimulationError, match=r"déjà vu.cu:2\n      float value"):
        tfk.load_module(tmp_path / "checked.so").add_one(whole[:3])
    run(*command, "--simulate=unchecked", "-o", tmp_path / "unchecked.so")
    tfk.load_module(tmp_path / "unchecked.so").add_one(whole[:3])
    assert whole[3] == 1


@pytest.mark.needs("gdb")
def test_gdb_stops_in_a_kernel_and_sees_its_thread(tmp_path):
    script = f"""
        import numpy as np, tvm_ffi_kernels as tfk
        ops = tfk.load_inline("ops", None, {ADD_ONE!r}, "add_one", simulate=True, debug=True)
        ops.add_one(np.float32([5, 6, 7, 8]))
    """
    commands = (
        "break ops.cu:3 if threadIdx.x == 2",
        "run",
        "print threadIdx",
        "print value",
        "print *x",
    )
    output = under_gdb(tmp_path, dedent(script), *commands)
    assert "x[threadIdx.x] = value + 1;" in output
    assert "$1 = {x = 2, y = 0, z = 0}\n$2 = 7\n$3 = 6" in output


def test_edited_header_rebuilds(tmp_path):
    source = write(tmp_path / "k.cu", '#include "step.cuh"\n' + ADD_ONE.replace("+ 1", "+ kStep"))
    for step in 1, 2:
        write(tmp_path / "step.cuh", f"constexpr int kStep = {step};")
        tfk.load("k", source, "add_one", simulate=True).add_one(x := np.zeros(4, np.float32))
        assert x[0] == step
