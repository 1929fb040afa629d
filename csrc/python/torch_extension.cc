#include "torch_extension.h"

#include <pthread.h>

#include "arguments.h"
#include "current_device.h"
#include "owner.h"
#include "producers.h"
#include "results.h"
#include "streams.h"

namespace tfk::python {
namespace {

constexpr char kHelpers[] = "_runtime.producers.torch_calls";

Adapter* torch_adapter;
PyObject* functions;  // What a library may run, by name.
PyObject* constants;  // torch's dtypes and devices, by a value's tag and payload.

bool Prepare() {
  if (torch_adapter) return true;
  Ref natives = CallHelper(kHelpers, "natives", "()");
  PyTypeObject* tensor_type;
  if (!natives || !PyArg_ParseTuple(natives, "OOO", &tensor_type, &functions, &constants)) {
    return false;
  }
  natives.release();  // Kept for good, and its items with it.
  return (torch_adapter = AdapterOf(tensor_type));
}

// Under torch the GIL is held throughout a call, and programs rely on that for their static
// variables. Here torch's Python functions release it, so calls take turns by this lock.
pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
thread_local bool has_turn;

// Needs the GIL.
void SetTurn(bool wanted) {
  if (wanted == has_turn) return;
  if (!wanted) {
    pthread_mutex_unlock(&turn);
  } else if (pthread_mutex_trylock(&turn) != 0) {
    PyThreadState* state = PyEval_SaveThread();
    pthread_mutex_lock(&turn);
    PyEval_RestoreThread(state);
  }
  has_turn = wanted;
}

// The thread whose turn it was does not exist in the child.
void ResetTurnInChild() {
  if (!has_turn) turn = PTHREAD_MUTEX_INITIALIZER;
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
  TVMFFIObject* owner = ShareOwner(call, *call.slots);
  if (owner) value.type_index = kTVMFFITensor, value.v_obj = owner;
  return owner;
}

PyObject* CallByName(Call& call, const char* name, const TVMFFIAny* args, int32_t num_args) {
  PyObject* function = PyDict_GetItemString(functions, name);
  if (!function) {
    return PyErr_Format(PyExc_RuntimeError, "%U() uses %s; upgrade tvm-ffi-kernels", call.name,
                        name);
  }
  Ref arguments = PyTuple_New(num_args);
  for (int32_t i = 0; arguments && i < num_args; ++i) {
    PyObject* argument = ConvertForTorch(call, args[i]);
    if (!argument) return nullptr;
    PyTuple_SET_ITEM(arguments.get(), i, argument);
  }
  if (!arguments) return nullptr;
  DLDevice device = call.lanes ? DLDevice{kDLCUDA, call.lanes->device} : DLDevice{kDLCPU, 0};
  TorchDeviceScope scope(call, *torch_adapter, device);
  return PyObject_Call(function, arguments, nullptr);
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

int LetThreadsRun(TFKHost* host, int may_run) {
  Call& call = *static_cast<Call*>(host);
  bool could_run = call.released;
  call.AcquireGil();
  SetTurn(!may_run);
  if (may_run) call.ReleaseGil();
  return could_run;
}

constexpr TFKTorch kTorch = {Accept, Run, LetThreadsRun};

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
  if (!watches_forks) watches_forks = pthread_atfork(nullptr, nullptr, ResetTurnInChild) == 0;
  call.ignores_grad = true;
  bool had_turn = has_turn;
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

PyObject* ConvertForTorch(Call& call, const TVMFFIAny& value) {
  switch (value.type_index) {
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
