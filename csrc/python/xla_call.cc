#include "xla_call.h"

#include <stdarg.h>
#include <stdio.h>
#include <tfk/detail/objects.h>

namespace tfk::xla {
namespace {

constexpr size_t kDeviceAlignment = 256;
constexpr size_t kXlaAlignment = 16;  // XLA refuses to allocate with more.
constexpr int kMaxDepth = 8;

// A tensor object over XLA's memory. Its shape and strides follow it.
struct Lent {
  TVMFFIObject header;
  DLTensor tensor;
  Lent* next;
  bool scratch;          // The kernel has asked for this device memory.
  TVMFFIObject* staged;  // A better aligned copy, which the kernel gets instead.
  void* destination;     // Where that copy goes afterwards, if it is a result.
  void* block;           // What XLA allocated for scratch memory, which lies inside it.
  size_t block_size;
};

// The text of a call's arguments, which an exported program may bring from anywhere.
class Reader {
 public:
  explicit Reader(Text text) : at_(text.data), end_(text.data + text.size) {}

  size_t Left() const { return end_ - at_; }
  char Letter() { return at_ == end_ ? 0 : *at_++; }

  // Hexadecimal digits, and the one character that ends them.
  uint64_t Number() {
    uint64_t number = 0;
    for (char digit = Letter(); IsDigit(digit); digit = Letter()) {
      number = number << 4 | (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return number;
  }

 private:
  static bool IsDigit(char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); }

  const char *at_, *end_;
};

// By their bits, so that -0.0 is not 0.0 and a NaN is itself.
bool AreSame(const TVMFFIAny& a, const TVMFFIAny& b) {
  auto number = [](int32_t tag) { return tag == kTVMFFIBool ? kTVMFFIInt : tag; };
  if (a.type_index == kTVMFFIArray && b.type_index == kTVMFFIArray) {
    int64_t size = tfk_array_cell(a.v_obj)->size;
    bool same = size == tfk_array_cell(b.v_obj)->size;
    for (int64_t i = 0; same && i < size; ++i) {
      same = AreSame(tfk_array_items(a.v_obj)[i], tfk_array_items(b.v_obj)[i]);
    }
    return same;
  }
  if (a.type_index == kTVMFFIStr && b.type_index == kTVMFFIStr) {
    TVMFFIByteArray one = tfk_bytes_of(&a), other = tfk_bytes_of(&b);
    return one.size == other.size && !memcmp(one.data, other.data, one.size);
  }
  return number(a.type_index) == number(b.type_index) && a.v_uint64 == b.v_uint64;
}

class Call : public TFKHost {
 public:
  Call(const Frame& frame, DLDeviceType device, const Kernel& kernel)
      : TFKHost{TFK_ABI_VERSION, Raise, nullptr, Stream, Allocate, nullptr, nullptr, nullptr},
        frame_(frame),
        kernel_(kernel),
        device_{device, 0} {}

  Error* Run(Text arguments) {
    Reader reader(arguments);
    TVMFFIAny list = {}, result = {};
    if ((device_.device_type == kDLCPU || FindStream()) && Read(reader, list, 0)) {
      if (list.type_index != kTVMFFIArray) {
        Fail("was given malformed arguments");
      } else if (kernel_.Call(static_cast<TFKHost*>(this), tfk_array_items(list.v_obj),
                              int32_t(tfk_array_cell(list.v_obj)->size), &result) == 0) {
        tfk_value_release(&result);
      } else {
        Fail("failed without saying why");
      }
    }
    tfk_value_release(&list);
    while (Lent* lent = lent_) {
      lent_ = lent->next;
      TakeBack(*lent);
    }
    return error_;
  }

 private:
  // The first error is the cause, and so the one to report.
  bool Check(Error* error) {
    DestroyRequest request = {{sizeof request, nullptr}, error};
    if (error && error_) frame_.api->destroy_error(&request);
    if (!error_) error_ = error;
    return !error;
  }

  bool Fail(const char* reason) {
    Text name = kernel_.name;
    return Check(NewError(frame_, kUnknownError, "%.*s %s", int(name.size), name.data, reason));
  }

  bool FindStream() {
    OrdinalRequest ordinal = {{sizeof ordinal, nullptr}, frame_.context, 0};
    StreamRequest stream = {{sizeof stream, nullptr}, frame_.context, nullptr};
    bool found = Check(frame_.api->get_ordinal(&ordinal)) && Check(frame_.api->get_stream(&stream));
    device_.device_id = ordinal.ordinal;
    stream_ = stream.stream;
    return found;
  }

  bool Read(Reader& reader, TVMFFIAny& value, int depth) {
    char kind = reader.Letter();
    uint64_t first = reader.Number();
    const Buffers& buffers = kind == 'I' ? frame_.operands : frame_.results;
    if ((kind == 'I' || kind == 'O') && first < uint64_t(buffers.size)) {
      return ReadBuffer(*buffers.items[first], reader.Number(), kind == 'O', value);
    }
    if (kind == 'V' && first < kTVMFFIDLTensorPtr && first != kTVMFFIOpaquePtr) {
      value.type_index = int32_t(first);
      value.zero_padding = uint32_t(reader.Number());
      value.v_uint64 = reader.Number();
      return true;
    }
    if (kind == 'S' && first <= reader.Left()) return ReadString(reader, first, value);
    if (kind == 'D' && first < kernel_.num_overloads && depth < kMaxDepth) {
      return ReadAssumed(reader, *kernel_.overloads[first], value, depth);
    }
    if (kind != 'L' || first > reader.Left() || depth == kMaxDepth) {
      return Fail("was given malformed arguments");
    }
    if (!(value.v_obj = tfk_new_array(first))) return Fail("is out of memory");
    value.type_index = kTVMFFIArray;
    tfk_array_cell(value.v_obj)->size = first;
    for (uint64_t i = 0; i < first; ++i) {
      if (!Read(reader, tfk_array_items(value.v_obj)[i], depth + 1)) return false;
    }
    return true;
  }

  // The value that a default had when the program was traced, which it must still have.
  bool ReadAssumed(Reader& reader, const TFKExport& overload, TVMFFIAny& value, int depth) {
    uint64_t index = reader.Number();
    if (index < uint64_t(overload.first_default) || index >= uint64_t(overload.num_parameters)) {
      return Fail("was given malformed arguments");
    }
    if (!Read(reader, value, depth + 1)) return false;
    TVMFFIAny now = {};
    bool same = overload.default_value(&overload, int32_t(index), &now) == 0 && AreSame(value, now);
    tfk_value_release(&now);
    if (same) return true;
    const char* name = overload.parameter_names ? overload.parameter_names : "";
    for (uint64_t skipped = 0; skipped < index && *name;) skipped += *name++ == ',';
    int size = int(strcspn(name, ","));
    return Check(NewError(frame_, kInvalidArgument,
                          "ValueError: %s(): the default of %.*s has changed since the call was "
                          "traced, and an output's shape or the backward depends on it; pass %.*s",
                          overload.name, size, name, size, name));
  }

  bool ReadString(Reader& reader, size_t size, TVMFFIAny& value) {
    char* bytes = static_cast<char*>(malloc(size + 1));
    for (size_t i = 0; bytes && i < size; ++i) bytes[i] = char(reader.Number());
    value.v_obj = bytes ? tfk_new_bytes(kTVMFFIStr, bytes, size) : nullptr;
    free(bytes);
    if (!value.v_obj) return Fail("is out of memory");
    value.type_index = kTVMFFIStr;
    return true;
  }

  bool ReadBuffer(const Buffer& buffer, size_t alignment, bool written, TVMFFIAny& value) {
    bool listed = size_t(buffer.dtype) < sizeof kDTypes / sizeof *kDTypes;
    if (!listed || !kDTypes[buffer.dtype].bits) {
      return Fail("cannot take a type that is narrower than a byte; bitcast it to uint8");
    }
    if (buffer.rank > TFK_MAX_RANK) return Fail("was given an array with too many axes");
    Lent* lent = Lend({buffer.data, device_, int32_t(buffer.rank), kDTypes[buffer.dtype],
                       buffer.dims, nullptr, 0});
    if (!lent) return false;
    // The user has no say in where XLA puts an array, so a refusal would strike at random.
    if (device_.device_type == kDLCPU && alignment && uintptr_t(buffer.data) % alignment) {
      lent->staged = tfk_new_host_tensor(&lent->tensor, alignment);
      if (!lent->staged) return Fail("is out of memory");
      lent->tensor.data = reinterpret_cast<DLTensor*>(lent->staged + 1)->data;
      memcpy(lent->tensor.data, buffer.data, tfk_dense_bytes(&lent->tensor));
      if (written) lent->destination = buffer.data;
    }
    tfk_object_retain(value.v_obj = &lent->header);
    value.type_index = kTVMFFITensor;
    return true;
  }

  Lent* Lend(const DLTensor& tensor) {
    size_t axes = tensor.ndim * sizeof(int64_t);
    auto* lent = static_cast<Lent*>(malloc(sizeof(Lent) + 2 * axes));
    if (!lent) return Fail("is out of memory"), nullptr;
    auto* shape = reinterpret_cast<int64_t*>(lent + 1);
    if (axes) memcpy(shape, tensor.shape, axes);
    *lent = {{},
             {tensor.data, tensor.device, tensor.ndim, tensor.dtype, shape, shape + tensor.ndim, 0},
             lent_,
             false,
             nullptr,
             nullptr,
             nullptr,
             0};
    tfk_fill_row_major(tensor.ndim, shape, lent->tensor.strides);
    tfk_object_init(&lent->header, kTVMFFITensor, tfk_delete_flat);
    return lent_ = lent;
  }

  void TakeBack(Lent& lent) {
    bool kept = uint32_t(__atomic_load_n(&lent.header.combined_ref_count, __ATOMIC_ACQUIRE)) > 1;
    if (lent.destination) memcpy(lent.destination, lent.tensor.data, tfk_dense_bytes(&lent.tensor));
    if (lent.staged) tfk_object_release(lent.staged);
    // XLA frees only during a call, so scratch memory that the kernel keeps is its own for good.
    if (lent.scratch && !kept) {
      FreeRequest request = {
          {sizeof request, nullptr}, frame_.context, lent.block_size, lent.block};
      if (request.data) Check(frame_.api->free(&request));
    } else if (!lent.scratch && kept) {
      lent.tensor.data = nullptr;
      Fail("kept an argument after the call, but XLA reuses that memory; keep a copy instead");
    }
    tfk_object_release(&lent.header);
  }

  static void Raise(TFKHost* host, const char* kind, const char* message, const char* file,
                    int32_t line) {
    Call& call = *static_cast<Call*>(host);
    bool invalid = !strcmp(kind, "ValueError") || !strcmp(kind, "TypeError");
    int code = invalid ? kInvalidArgument : kUnknownError;
    call.Check(file ? NewError(call.frame_, code, "%s: %s (%s:%d)", kind, message, file, line)
                    : NewError(call.frame_, code, "%s: %s", kind, message));
  }

  static void* Stream(TFKHost* host, DLDevice device) {
    const Call& call = *static_cast<Call*>(host);
    bool ours = device.device_type == kDLCUDA && device.device_id == call.device_.device_id;
    return ours ? call.stream_ : nullptr;
  }

  static int Allocate(TFKHost* host, const DLTensor* prototype, size_t alignment,
                      TVMFFIObjectHandle* out) {
    *out = static_cast<Call*>(host)->NewScratch(*prototype, alignment);
    return *out ? 0 : -1;
  }

  TVMFFIObject* NewScratch(const DLTensor& prototype, size_t alignment) {
    int64_t bytes = tfk_dense_bytes(&prototype);
    if (bytes < 0) return Fail("asked for a tensor of an impossible shape"), nullptr;
    const DLDevice& device = prototype.device;
    if (device.device_type == kDLCPU) {
      TVMFFIObject* object = tfk_new_host_tensor(&prototype, alignment);
      if (!object) Fail("is out of memory");
      return object;
    }
    if (device.device_type != device_.device_type || device.device_id != device_.device_id) {
      return Fail("asked for a tensor on another device than the one it runs on"), nullptr;
    }
    if (alignment < kDeviceAlignment) alignment = kDeviceAlignment;
    AllocateRequest request = {{sizeof request, nullptr},
                               frame_.context,
                               size_t(bytes) + alignment - kXlaAlignment,
                               kXlaAlignment,
                               nullptr};
    Lent* lent = Lend(prototype);
    if (!lent || (bytes && !Check(frame_.api->allocate(&request)))) return nullptr;
    lent->block = request.data;
    lent->block_size = request.size;
    uintptr_t start = (uintptr_t(request.data) + alignment - 1) / alignment * alignment;
    lent->tensor.data = reinterpret_cast<void*>(start);
    lent->scratch = true;
    tfk_object_retain(&lent->header);
    return &lent->header;
  }

  const Frame& frame_;
  const Kernel& kernel_;
  DLDevice device_;
  void* stream_ = nullptr;
  Lent* lent_ = nullptr;
  Error* error_ = nullptr;
};

}  // namespace

Error* NewError(const Frame& frame, int code, const char* format, ...) {
  char* message;
  va_list values;
  va_start(values, format);
  if (vasprintf(&message, format, values) < 0) message = nullptr;
  va_end(values);
  ErrorRequest request = {{sizeof request, nullptr}, message ? message : "out of memory", code};
  Error* error = frame.api->create_error(&request);
  free(message);
  return error;
}

Error* CallKernel(const Frame& frame, DLDeviceType device, const Kernel& kernel, Text arguments) {
  return Call(frame, device, kernel).Run(arguments);
}

}  // namespace tfk::xla
