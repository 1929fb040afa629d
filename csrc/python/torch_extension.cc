#include "torch_extension.h"

#include <pthread.h>
#include <semaphore.h>

#include "arguments.h"
#include "current_device.h"
#include "owner.h"
#include "producers.h"
#include "results.h"
#include "streams.h"

namespace tfk::python {
namespace {

constexpr char kHelpers[] = "_runtime.producers.torch_calls";

PyTypeObject *tensor_type, *parameter_type;
Adapter* torch_adapter;
PyObject* functions;  // What a library may run, by name.
PyObject* constants;  // torch's dtypes and devices, by a value's tag and payload.

bool Prepare() {
  if (torch_adapter) return true;
  Ref natives = CallHelper(kHelpers, "natives", "()");
  if (!natives ||
      !PyArg_ParseTuple(natives, "OOOO", &tensor_type, &parameter_type, &functions, &constants)) {
    return false;
  }
  natives.release();  // Kept for good, and its items with it.
  return (torch_adapter = AdapterOf(tensor_type));
}

// Under torch the GIL is held throughout a call, and programs rely on that for their static
// variables. Here torch's Python functions release it, so calls take turns. The GIL guards this.
struct Turn {
  const void* holder;  // A thread; the Turn itself on its way to a waiter; or null.
  int waiting;
  sem_t passed;
} turn;

bool HasTurn() { return turn.holder == __builtin_thread_pointer(); }

TFK_NOINLINE void WaitForTurn() {
  ++turn.waiting;
  PyThreadState* state = PyEval_SaveThread();
  while (sem_wait(&turn.passed) != 0) continue;
  PyEval_RestoreThread(state);
}

void SetTurn(bool wanted) {
  if (wanted == HasTurn()) return;
  if (wanted) {
    if (turn.holder) WaitForTurn();
    turn.holder = __builtin_thread_pointer();
  } else if (turn.waiting) {
    --turn.waiting, turn.holder = &turn;
    sem_post(&turn.passed);
  } else {
    turn.holder = nullptr;
  }
}

// Also for the child of a fork, in which the other threads do not exist.
void ResetTurn() {
  turn.holder = nullptr, turn.waiting = 0;
  sem_init(&turn.passed, 0, 0);
}

int Record(Call& call) {
  Py_XSETREF(call.error, TakeException());
  return -1;
}

int Accept(TFKHost* host) {
  Call& call = *static_cast<Call*>(host);
  if (!Prepare()) return Record(call);
  for (const Slot* slot = call.slots; slot; slot = slot->next) {
    if (slot->adapter->route == Route::kTorch) continue;
    PyErr_Format(PyExc_TypeError, "%U(): argument %d must be a torch.Tensor, got %s", call.name,
                 slot->argument + 1, Py_TYPE(slot->object)->tp_name);
    return Record(call);
  }
  // A call's first tensor decides who allocates, and whose stream is current.
  if (!call.slots) {
    Slot* slot = call.AddSlot(Py_None, torch_adapter, -1);
    if (!slot) return Record(call);
    slot->tensor = {};
  }
  call.started = true;
  return 0;
}

// In a call of its own, so that a tensor is freed when the library drops it.
bool Import(PyObject* object, TVMFFIAny& value) {
  Call call;
  call.ignores_grad = true;
  if (!ConvertArgument(call, object, -1, value)) return false;
  if (value.type_index != kTVMFFIDLTensorPtr) return true;
  TVMFFIObject* owner = NewOwner(call, *call.slots);
  if (!owner) return false;
  value.type_index = kTVMFFITensor, value.v_obj = owner;
  return true;
}

PyObject* CallByName(Call& call, const char* name, const TVMFFIAny* args, int32_t num_args) {
  PyObject* function = PyDict_GetItemString(functions, name);
  if (!function) {
    return PyErr_Format(PyExc_RuntimeError, "%U() uses %s; upgrade tvm-ffi-kernels", call.name,
                        name);
  }
  Ref arguments = PyTuple_New(num_args);
  bool has_subclass = false;
  for (int32_t i = 0; arguments && i < num_args; ++i) {
    PyObject* argument = ConvertForTorch(call, args[i]);
    if (!argument) return nullptr;
    PyTuple_SET_ITEM(arguments.get(), i, argument);
    has_subclass |= tfk_tensor_of(&args[i]) && !Py_IS_TYPE(argument, tensor_type) &&
                    !Py_IS_TYPE(argument, parameter_type);
  }
  if (!arguments) return nullptr;
  DLDevice device = call.lanes ? DLDevice{kDLCUDA, call.lanes->device} : DLDevice{kDLCPU, 0};
  TorchDeviceScope scope(call, *torch_adapter, device);
  return has_subclass ? CallHelper(kHelpers, "without_overrides", "(OO)", function, arguments.get())
                      : PyObject_Call(function, arguments, nullptr);
}

int Run(TFKHost* host, const char* name, const TVMFFIAny* args, int32_t num_args,
        TVMFFIAny* result) {
  Call& call = *static_cast<Call*>(host);
  bool was_released = call.released, is_wanted = result->zero_padding != kTFKOmitted;
  call.AcquireGil();
  void* context = CurrentContext();
  PyObject* made = CallByName(call, name, args, num_args);
  int status = made && (!is_wanted || Import(made, *result)) ? 0 : -1;
  Py_XDECREF(made);
  if (status != 0) {
    RaiseReturned(
        CallHelper("_runtime.refusals", "blame_result", "(NO)", TakeException(), call.name));
    Record(call);
    *result = {};
    PyObject* message = PyObject_Str(call.error);
    if (!message || !ConvertArgument(call, message, -1, *result, 1)) PyErr_Clear();
    Py_XDECREF(message);
  }
  if (context && context != CurrentContext()) driver.cuCtxSetCurrent(context);
  if (was_released) call.ReleaseGil();
  return status;
}

// The last request to inductor's allocator, which goes past the dispatcher. Making its arguments
// takes a quarter as long as the allocation, and a program tends to ask for the same again.
struct Request {
  PyObject *function, *arguments;
  long dtype;
  int32_t ndim;
  int64_t shape[TFK_MAX_RANK];
} last;

// Gives false, with no exception, if the host does not know such an allocator for the dtype.
bool PrepareRequest(const DLTensor& prototype) {
  const long dtype = PackDType(prototype.dtype);
  const int32_t ndim = prototype.ndim;
  bool is_same = last.dtype == dtype && last.ndim == ndim;
  for (int32_t axis = 0; is_same && axis < ndim; ++axis) {
    is_same = last.shape[axis] == prototype.shape[axis];
  }
  if (is_same) return true;
  Ref key = PyLong_FromLong(dtype);
  PyObject* allocator = key ? PyDict_GetItem(torch_adapter->allocators, key) : nullptr;
  if (!allocator || PyTuple_GET_ITEM(allocator, 1) == Py_None) return PyErr_Clear(), false;
  int64_t steps[TFK_MAX_RANK];
  tfk_fill_row_major(ndim, prototype.shape, steps);
  Ref shape = TupleOf(prototype.shape, ndim), strides = TupleOf(steps, ndim);
  PyObject* arguments =
      shape && strides ? PyTuple_Pack(3, shape.get(), strides.get(), PyTuple_GET_ITEM(allocator, 2))
                       : nullptr;
  if (!arguments) return PyErr_Clear(), false;
  last.function = PyTuple_GET_ITEM(allocator, 1), last.dtype = dtype, last.ndim = ndim;
  for (int32_t axis = 0; axis < ndim; ++axis) last.shape[axis] = prototype.shape[axis];
  Py_XSETREF(last.arguments, arguments);
  return true;
}

int Allocate(TFKHost* host, const DLTensor* prototype, TVMFFIObjectHandle* out) {
  Call& call = *static_cast<Call*>(host);
  if (prototype->device.device_type != kDLCPU || call.released || !PrepareRequest(*prototype)) {
    return host->allocate(host, prototype, 1, out);
  }
  Ref arguments = Py_NewRef(last.arguments);
  Ref made = PyObject_Call(last.function, arguments, nullptr);
  TVMFFIAny value;
  if (!made || !Import(made, value)) return Record(call);
  *out = value.v_obj;
  return 0;
}

int IsPlain(TFKHost* host, const TVMFFIAny* tensor) {
  Call& call = *static_cast<Call*>(host);
  if (call.released) return false;
  Ref object = ConvertForTorch(call, *tensor);
  TorchFacts facts;
  if (!object) return PyErr_Clear(), false;
  return Py_IS_TYPE(object.get(), tensor_type) && !InTorchDualLevel() &&
         InspectTorch(object, facts) && !(facts.requires_grad && IsTorchGradEnabled());
}

int LetThreadsRun(TFKHost* host, int may_run) {
  Call& call = *static_cast<Call*>(host);
  bool could_run = call.released;
  call.AcquireGil();
  SetTurn(!may_run);
  if (may_run) call.ReleaseGil();
  return could_run;
}

int HasChanged(TFKHost*, const TVMFFIAny* tensor) {
  const Owner* owner = AsOwner(tensor->v_obj);
  if (!owner || owner->origin != torch_adapter) return false;
  Call call;
  call.ignores_grad = true;
  Slot* slot = call.AddSlot(owner->object, torch_adapter, -1);
  if (!slot || !ImportTorch(call, *slot)) return PyErr_Clear(), true;
  const DLTensor &was = owner->tensor, &now = slot->tensor;
  bool is_same =
      was.data == now.data && was.ndim == now.ndim && PackDType(was.dtype) == PackDType(now.dtype);
  for (int32_t axis = 0; is_same && axis < now.ndim; ++axis) {
    is_same = was.shape[axis] == now.shape[axis] && was.strides[axis] == now.strides[axis];
  }
  return !is_same;
}

constexpr TFKTorch kTorch = {Accept, Run, Allocate, IsPlain, LetThreadsRun, HasChanged};

PyObject* ConstantFor(const TVMFFIAny& value) {
  bool is_dtype = value.type_index == kTVMFFIDataType;
  const DLDevice& device = value.v_device;
  // A dtype's number is positive, and a device's is not.
  Ref key = PyLong_FromLong(is_dtype                        ? PackDType(value.v_dtype)
                            : device.device_type == kDLCUDA ? -2L - device.device_id
                                                            : 0);
  if (!key) return nullptr;
  if (PyObject* known = PyDict_GetItem(constants, key)) return Py_NewRef(known);
  Ref made = is_dtype ? CallHelper(kHelpers, "dtype", "(N)", NewDType(value.v_dtype))
                      : CallHelper(kHelpers, "device", "(ii)", device.device_type == kDLCUDA,
                                   device.device_id);
  return made && PyDict_SetItem(constants, key, made) == 0 ? made.release() : nullptr;
}

PyObject* ConvertArray(Call& call, const TVMFFIObject* array) {
  Py_ssize_t size = tfk_array_cell(array)->size;
  Ref items = array->__padding == kTFKListMark ? PyList_New(size) : PyTuple_New(size);
  for (Py_ssize_t i = 0; items && i < size; ++i) {
    PyObject* item = ConvertForTorch(call, tfk_array_items(array)[i]);
    if (!item) return nullptr;
    PySequence_Fast_ITEMS(items.get())[i] = item;
  }
  return items.release();
}

}  // namespace

ExtensionScope EnterExtension(Call& call, const TFKTorchExtension& extension) {
  static bool watches_forks;
  if (TFK_UNLIKELY(!watches_forks)) {
    watches_forks = true;
    ResetTurn();
    pthread_atfork(nullptr, nullptr, ResetTurn);
  }
  call.ignores_grad = true;
  bool had_turn = HasTurn();
  SetTurn(true);
  // torch's fills and copies go on its current stream, so the kernels must too.
  return {extension.lend(&kTorch), OverrideStream(Py_None), had_turn};
}

void LeaveExtension(const ExtensionScope& scope, const TFKTorchExtension& extension) {
  extension.lend(scope.lent);
  if (scope.stream_override && scope.stream_override != Py_None) {
    PyObject* raised = PyErr_Occurred() ? TakeException() : nullptr;
    Py_XDECREF(OverrideStream(scope.stream_override));
    if (raised) RaiseException(raised);
  }
  Py_XDECREF(scope.stream_override);
  SetTurn(scope.had_turn);
}

PyObject* CallConverted(PyObject* function, PyObject* const* args, Py_ssize_t count,
                        PyObject* keywords) {
  if (!PyErr_ExceptionMatches(PyExc_TypeError) && !PyErr_ExceptionMatches(PyExc_BufferError))
    return nullptr;
  Ref refusal = TakeException();
  if (keywords) count += PyTuple_GET_SIZE(keywords);
  Ref values = PyTuple_New(count);
  if (!values) return nullptr;
  for (Py_ssize_t i = 0; i < count; ++i) PyTuple_SET_ITEM(values.get(), i, Py_NewRef(args[i]));
  Ref converted = CallHelper("_runtime.producers.torch_arguments", "converted", "(OOO)", function,
                             values.get(), keywords ? keywords : Py_None);
  if (!converted) return nullptr;
  if (converted == Py_None) return RaiseException(refusal.release()), nullptr;
  if (keywords) count -= PyTuple_GET_SIZE(keywords);
  return PyObject_Vectorcall(function, PySequence_Fast_ITEMS(converted.get()), count, keywords);
}

PyObject* ConvertForTorch(Call& call, const TVMFFIAny& value) {
  switch (value.type_index) {
    case kTVMFFINone:
      Py_RETURN_NONE;
    case kTVMFFIDataType:
    case kTVMFFIDevice:
      return Prepare() ? ConstantFor(value) : nullptr;
    case kTVMFFIArray:
      return ConvertArray(call, value.v_obj);
    case kTVMFFITensor:
      if (Owner* owner = AsOwner(value.v_obj); owner && owner->origin == torch_adapter) {
        return Py_NewRef(owner->object);
      }
      [[fallthrough]];
    default:
      return ConvertResult(call, value);
  }
}

}  // namespace tfk::python
