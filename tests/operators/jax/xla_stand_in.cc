// Built against jaxlib's own header: holds our layouts to it, and plays XLA on a GPU.
#include <stddef.h>
#include <tfk/tfk.h>
#include <xla/ffi/api/c_api.h>

#include "xla_abi.h"

namespace ours = tfk::xla;

#pragma GCC diagnostic ignored "-Winvalid-offsetof"
#define SAME(Ours, field, Theirs, their_field)                                  \
  static_assert(offsetof(ours::Ours, field) == offsetof(Theirs, their_field) && \
                sizeof(ours::Ours::field) == sizeof(((Theirs*)0)->their_field))
#define LAST(Ours, field, Theirs, their_field) \
  SAME(Ours, field, Theirs, their_field);      \
  static_assert(sizeof(ours::Ours) == sizeof(Theirs))

static_assert(XLA_FFI_API_MAJOR == ours::kMajorVersion);
static_assert(XLA_FFI_API_MINOR >= ours::kOldestMinorVersion);
static_assert(ours::kMetadataExtension == XLA_FFI_Extension_Metadata);
static_assert(ours::kExecuteStage == XLA_FFI_ExecutionStage_EXECUTE);
static_assert(ours::kStringAttribute == XLA_FFI_AttrType_STRING);
static_assert(ours::kUnknownError == XLA_FFI_Error_Code_UNKNOWN);
static_assert(ours::kInvalidArgument == XLA_FFI_Error_Code_INVALID_ARGUMENT);

SAME(Version, major, XLA_FFI_Api_Version, major_version);
LAST(Version, minor, XLA_FFI_Api_Version, minor_version);
SAME(Metadata, version, XLA_FFI_Metadata, api_version);
SAME(Metadata, traits, XLA_FFI_Metadata, traits);
SAME(Extension, type, decltype(XLA_FFI_Metadata_Extension::extension_base), type);
LAST(Extension, metadata, XLA_FFI_Metadata_Extension, metadata);
SAME(Buffer, dtype, XLA_FFI_Buffer, dtype);
SAME(Buffer, data, XLA_FFI_Buffer, data);
SAME(Buffer, rank, XLA_FFI_Buffer, rank);
LAST(Buffer, dims, XLA_FFI_Buffer, dims);
SAME(Buffers, size, XLA_FFI_Args, size);
LAST(Buffers, items, XLA_FFI_Args, args);
SAME(Buffers, size, XLA_FFI_Rets, size);
LAST(Buffers, items, XLA_FFI_Rets, rets);
LAST(Text, size, XLA_FFI_ByteSpan, len);
SAME(Attributes, size, XLA_FFI_Attrs, size);
SAME(Attributes, types, XLA_FFI_Attrs, types);
LAST(Attributes, items, XLA_FFI_Attrs, attrs);
SAME(ErrorRequest, message, XLA_FFI_Error_Create_Args, message);
LAST(ErrorRequest, code, XLA_FFI_Error_Create_Args, errc);
LAST(DestroyRequest, error, XLA_FFI_Error_Destroy_Args, error);
SAME(StreamRequest, context, XLA_FFI_Stream_Get_Args, ctx);
LAST(StreamRequest, stream, XLA_FFI_Stream_Get_Args, stream);
SAME(OrdinalRequest, context, XLA_FFI_DeviceOrdinal_Get_Args, ctx);
LAST(OrdinalRequest, ordinal, XLA_FFI_DeviceOrdinal_Get_Args, device_ordinal);
SAME(AllocateRequest, size, XLA_FFI_DeviceMemory_Allocate_Args, size);
SAME(AllocateRequest, alignment, XLA_FFI_DeviceMemory_Allocate_Args, alignment);
LAST(AllocateRequest, data, XLA_FFI_DeviceMemory_Allocate_Args, data);
SAME(FreeRequest, size, XLA_FFI_DeviceMemory_Free_Args, size);
LAST(FreeRequest, data, XLA_FFI_DeviceMemory_Free_Args, data);
SAME(Api, version, XLA_FFI_Api, api_version);
SAME(Api, create_error, XLA_FFI_Api, XLA_FFI_Error_Create);
SAME(Api, destroy_error, XLA_FFI_Api, XLA_FFI_Error_Destroy);
SAME(Api, get_stream, XLA_FFI_Api, XLA_FFI_Stream_Get);
SAME(Api, allocate, XLA_FFI_Api, XLA_FFI_DeviceMemory_Allocate);
SAME(Api, free, XLA_FFI_Api, XLA_FFI_DeviceMemory_Free);
SAME(Api, get_ordinal, XLA_FFI_Api, XLA_FFI_DeviceOrdinal_Get);
SAME(Frame, extensions, XLA_FFI_CallFrame, extension_start);
SAME(Frame, api, XLA_FFI_CallFrame, api);
SAME(Frame, context, XLA_FFI_CallFrame, ctx);
SAME(Frame, stage, XLA_FFI_CallFrame, stage);
SAME(Frame, operands, XLA_FFI_CallFrame, args);
SAME(Frame, results, XLA_FFI_CallFrame, rets);
SAME(Frame, attributes, XLA_FFI_CallFrame, attrs);

using tvm::ffi::String;

// Runs `handler` on GPU 3 and stream 77, with one operand, and `seen` as the one result. Scratch
// memory is at address 4112, so no better aligned than XLA promises. Gives the error, or else how
// many bytes were allocated and freed.
String play_gpu(void* handler, String kernel, String arguments, tvm::ffi::TensorView seen) {
  static char report[400];
  static size_t allocated, freed;
  allocated = freed = 0;
  XLA_FFI_Api api = {};
  api.XLA_FFI_Error_Create = [](auto* request) {
    snprintf(report, sizeof report, "%s", request->message);
    return reinterpret_cast<XLA_FFI_Error*>(report);
  };
  api.XLA_FFI_Error_Destroy = [](auto*) {};
  static constexpr XLA_FFI_Error* kOk = nullptr;
  api.XLA_FFI_DeviceOrdinal_Get = [](auto* request) { return request->device_ordinal = 3, kOk; };
  api.XLA_FFI_Stream_Get = [](auto* request) { return request->stream = (void*)77, kOk; };
  api.XLA_FFI_DeviceMemory_Allocate = [](auto* request) {
    if (request->alignment > 16 || __builtin_popcountl(request->alignment) != 1) {
      snprintf(report, sizeof report, "Unsupported alignment: %zu", request->alignment);
      return reinterpret_cast<XLA_FFI_Error*>(report);
    }
    return allocated += request->size, request->data = (void*)4112, kOk;
  };
  api.XLA_FFI_DeviceMemory_Free = [](auto* request) {
    return freed += request->data == (void*)4112 ? request->size : 0, kOk;
  };

  int64_t size = seen.numel();
  XLA_FFI_Buffer buffer = {sizeof buffer, nullptr, XLA_FFI_DataType_S64, seen.data_ptr(), 1, &size};
  XLA_FFI_ByteSpan texts[] = {{arguments.data(), arguments.size()}, {kernel.data(), kernel.size()}};
  XLA_FFI_AttrType types[] = {XLA_FFI_AttrType_STRING, XLA_FFI_AttrType_STRING};
  void *buffers[] = {&buffer}, *attributes[] = {&texts[0], &texts[1]};
  XLA_FFI_CallFrame frame = {};
  frame.api = &api;
  frame.stage = XLA_FFI_ExecutionStage_EXECUTE;
  frame.args.size = frame.rets.size = 1;
  frame.args.args = frame.rets.rets = buffers;
  frame.attrs.size = 2, frame.attrs.types = types, frame.attrs.attrs = attributes;
  if (!reinterpret_cast<XLA_FFI_Handler*>(handler)(&frame)) {
    snprintf(report, sizeof report, "allocated %zu, freed %zu", allocated, freed);
  }
  return report;
}

// Asks for scratch memory, and gives its address.
void scratch_at(int64_t bytes, int64_t alignment, tvm::ffi::TensorView seen) {
  DLTensor prototype = {nullptr, seen.device(), 1, {kDLUInt, 8, 1}, &bytes};
  TVMFFIObjectHandle scratch;
  if (tfk_allocate(&prototype, alignment, &scratch) != 0) tfk::detail::FailAsRaised();
  auto* object = static_cast<TVMFFIObject*>(scratch);
  *static_cast<void**>(seen.data_ptr()) = reinterpret_cast<DLTensor*>(object + 1)->data;
  tfk_object_release(object);
}

// Gives the dtype that a kernel sees, as the name's bytes.
void dtype_name(tvm::ffi::TensorView x, tfk::cpu::Out<uint8_t, "40"> name) {
  strncpy(reinterpret_cast<char*>(name.data()), tfk::detail::NameOf(x.dtype()).text, 40);
}
