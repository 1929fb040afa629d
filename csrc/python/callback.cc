// Each use of a callback is a Call of its own, so what it converts is released as it returns. That
// call takes its frameworks and streams from the kernel's, which is called `outer` here.
#include "callback.h"

#include "arguments.h"
#include "current_device.h"
#include "lending.h"
#include "owner.h"
#include "results.h"
#include "streams.h"

namespace tfk::python {

struct Callback : TFKFunction {
  TVMFFIObject* keeper;  // It holds `callable`.
  PyObject* callable;
  const TFKLibrary* library;
  Call* maker;  // Until it ends. Read only with the GIL.
  Callback* next;
};

namespace {

// A level takes about 20 KB of stack, so Python's own limit would come too late.
constexpr int kMaxDepth = 100;
thread_local int depth = 0;

bool IsPythonEnding() {
#if PY_VERSION_HEX >= 0x030D0000
  return !Py_IsInitialized() || Py_IsFinalizing();
#else
  return !Py_IsInitialized() || _Py_IsFinalizing();
#endif
}

void Restore(TFKError* error, TFKHost* host) {
  if (Call* call = AsCall(host)) call->SetError(AsOwner(error->exception)->object);
}

// Takes the exception being raised. Null if out of memory.
TFKError* TakeError() {
  Ref exception = TakeException();
  Ref words = CallHelper("_runtime.refusals", "leave_callable", "(O)", exception.get());
  const char *kind = "RuntimeError", *message = "the callable failed";
  if (!words || !PyArg_ParseTuple(words, "yy", &kind, &message)) PyErr_Clear();
  TFKError* error = tfk_new_error(kind, message);
  if (error && (error->exception = KeepObject(exception))) error->restore = Restore;
  PyErr_Clear();
  return error;
}

bool Blame(const Callback& self, PyObject* name, PyObject* value) {
  PyObject* error = TakeException();
  RaiseReturned(CallHelper("_runtime.refusals", "blame_callable", "(NONO)", error, self.callable,
                           name, value));
  return false;
}

// No Python code runs here, since another thread's `outer` could end meanwhile.
bool TakeFrameworks(Call& call, const Call& outer) {
  bool has_cpu = false, has_cuda = false;
  for (const Slot* slot = outer.slots; slot; slot = slot->next) {
    if ((has_cpu || !slot->adapter->holds_cpu) && (has_cuda || !slot->adapter->holds_cuda))
      continue;
    has_cpu |= slot->adapter->holds_cpu, has_cuda |= slot->adapter->holds_cuda;
    Slot* copy = call.AddSlot(Py_None, slot->adapter, -1);
    if (!copy) return false;
    copy->tensor = {};
  }
  return true;
}

// The callable's work comes after what the kernel has queued.
bool TakeStreams(Call& call, Call& outer) {
  for (const Lane* lane = outer.lanes; lane; lane = lane->next) {
    Lane* copy = call.Allocate<Lane>();
    if (!copy) return false;
    *copy = {lane->device, lane->stream, lane->source, lane->overridden,
             false,        nullptr,      nullptr,      call.lanes};
    call.lanes = copy;
  }
  return !outer.lanes || CloseLanes(outer);
}

// And what the kernel queues next comes after the callable's.
bool ReturnStreams(const Call& outer) {
  for (const Lane* lane = outer.lanes; lane; lane = lane->next) {
    for (const Lane::Peer* peer = lane->peers; peer; peer = peer->next) {
      if (!OrderStreams(lane->device, peer->stream, lane->stream)) return false;
    }
  }
  return true;
}

// A tensor that the callable returns is ordered like one more argument of the kernel. A thread of
// the kernel's own has no stream that we know, so there it is waited for.
bool OrderResults(Call& call, Call* own) {
  for (Slot* slot = call.slots; slot; slot = slot->next) {
    if (!slot->item || slot->tensor.device.device_type != kDLCUDA) continue;
    Lane& lane = *FindLane(call, slot->tensor.device.device_id);
    lane.must_finish = true;
    slot->awaits_stream = false;  // It has been exported onto that lane.
    if (own && !(JoinLane(*own, *slot) &&
                 OrderStreams(lane.device, lane.stream, FindLane(*own, lane.device)->stream))) {
      return false;
    }
  }
  return own || !call.lanes || CloseLanes(call);
}

bool ConvertArguments(const Callback& self, Call& call, Call* own, const TVMFFIAny* args,
                      PyObject* tuple) {
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); ++i) {
    PyObject* item = LendArgument(call, own ? own : self.maker, args[i]);
    if (!item) {
      PyObject* error = TakeException();
      PyObject* name = PyUnicode_FromFormat("argument %zd", i + 1);
      RaiseException(error);
      return Blame(self, name, Py_None);
    }
    PyTuple_SET_ITEM(tuple, i, item);
  }
  return true;
}

// `own` is the call that this thread is in, if any. Whatever happens, `result` must be released.
bool Run(const Callback& self, Call* own, const TVMFFIAny* args, int32_t num_args,
         TVMFFIAny& result, bool& is_result_refused) {
  if (depth > kMaxDepth) {
    return PyErr_Format(PyExc_RecursionError,
                        "kernels and callables call each other more than %d deep", kMaxDepth);
  }
  Ref tuple = PyTuple_New(num_args);
  Call call;
  call.library = self.library;
  const Call* outer = own ? own : self.maker;
  if (!tuple || (outer && !TakeFrameworks(call, *outer)) || (own && !TakeStreams(call, *own)) ||
      !ConvertArguments(self, call, own, args, tuple)) {
    return false;
  }
  Ref returned = PyObject_Call(self.callable, tuple, nullptr);
  // The kernel may catch the exception, and go on.
  PyObject* raised = returned ? nullptr : TakeException();
  bool is_ordered = !own || ReturnStreams(*own);
  if (raised) RaiseException(raised);
  if (raised || !is_ordered) return false;
  // As an item of a list, it owns all that it has.
  bool crosses = ConvertArgument(call, returned, 0, result, 1);
  is_result_refused = !crosses && PyErr_ExceptionMatches(PyExc_Exception);
  return (crosses && !SettleArguments(call) && OrderResults(call, own)) ||
         Blame(self, Py_NewRef(TFK_NAME("the result")), returned);
}

int CallCallback(TFKFunction* function, TFKHost* host, const TVMFFIAny* args, int32_t num_args,
                 TVMFFIAny* result) {
  Call* own = AsCall(host);
  TFKError* error = nullptr;
  bool succeeded = false, is_result_refused = false;
  *result = {};
  if (!own && IsPythonEnding()) {
    error = tfk_new_error("RuntimeError", "a callable cannot be called once Python is exiting");
  } else {
    PyGILState_STATE gil = PyGILState_Ensure();
    // A destructor may call it while an exception is on its way.
    PyObject* pending = PyErr_Occurred() ? TakeException() : nullptr;
    void* context = CurrentContext();
    ++depth;
    succeeded =
        Run(*static_cast<Callback*>(function), own, args, num_args, *result, is_result_refused);
    --depth;
    if (!succeeded) {
      error = TakeError();
      tfk_value_release(result);
    }
    if (context && context != CurrentContext()) driver.cuCtxSetCurrent(context);
    if (pending) RaiseException(pending);
    PyGILState_Release(gil);
  }
  if (succeeded) return 0;
  *result = {};
  if (error) result->type_index = kTVMFFIError, result->v_obj = &error->header;
  return error && is_result_refused ? 0 : -1;  // Many kernels ignore the result.
}

// TVM-FFI's own convention has no way to pass our error on.
int CallWithNoHost(void* function, const TVMFFIAny* args, int32_t num_args, TVMFFIAny* result) {
  int status = CallCallback(static_cast<TFKFunction*>(function), nullptr, args, num_args, result);
  if (status == 0 && !tfk_error_of(result)) return 0;
  tfk_value_release(result);
  *result = {};
  return -1;
}

void DeleteCallback(void* object, int flags) {
  if (flags & kTVMFFIObjectDeleterFlagBitMaskStrong)
    tfk_object_release(static_cast<Callback*>(object)->keeper);
  tfk_delete_flat(object, flags);
}

}  // namespace

bool ConvertCallable(Call& call, PyObject* callable, TVMFFIAny& value) {
  auto* self = static_cast<Callback*>(malloc(sizeof(Callback)));
  TVMFFIObject* keeper = self ? KeepObject(callable) : nullptr;
  if (!keeper) return free(self), PyErr_NoMemory();
  *self = {{{}, {CallWithNoHost, nullptr}, CallCallback},
           keeper,
           callable,
           call.library,
           &call,
           call.callbacks};
  tfk_object_init(&self->header, kTVMFFIFunction, DeleteCallback);
  self->header.__padding = kTFKExtendedMark;
  call.callbacks = self;
  tfk_object_retain(value.v_obj = &self->header);
  value.type_index = kTVMFFIFunction;
  return true;
}

PyObject* CallableOf(const TFKFunction& function) {
  return function.call == CallCallback ? static_cast<const Callback&>(function).callable : nullptr;
}

PyObject* ExceptionOf(const TVMFFIAny& value) {
  const TFKError* error = tfk_error_of(&value);
  return error && error->restore == Restore ? AsOwner(error->exception)->object : nullptr;
}

void DetachCallbacks(Call& call) {
  // All first, as a release may run Python code and so let another thread in.
  for (Callback* each = call.callbacks; each; each = each->next) each->maker = nullptr;
  while (Callback* each = call.callbacks) {
    call.callbacks = each->next;
    tfk_object_release(&each->header);
  }
  ReleaseLendable(call);
}

}  // namespace tfk::python
