// The layouts of XLA's foreign function interface, versions 0.3 and 0.4, as far as they are used.
// tests/operators/jax/test_xla_abi.py holds them against jaxlib's own header.
#pragma once

#include <dlpack/dlpack.h>

namespace tfk::xla {

constexpr int kMajorVersion = 0, kOldestMinorVersion = 3, kNewestMinorVersion = 4;
constexpr int kMetadataExtension = 1, kExecuteStage = 3, kStringAttribute = 4;
constexpr int kUnknownError = 2, kInvalidArgument = 3;

struct Context;
struct Error;
struct Extension;

// How nearly every struct starts.
struct Header {
  size_t struct_size;
  Extension* extensions;
};

struct Version : Header {
  int major, minor;
};

struct Metadata {
  size_t struct_size;
  Version version;
  uint32_t traits;
};

struct Extension {
  size_t struct_size;
  int type;
  Extension* next;
  Metadata* metadata;  // Only if its type is kMetadataExtension.
};

struct Buffer : Header {
  int dtype;
  void* data;
  int64_t rank;
  int64_t* dims;
};

struct Buffers : Header {
  int64_t size;
  int* types;
  Buffer** items;
};

struct Text {
  const char* data;
  size_t size;
};

// Sorted by name.
struct Attributes : Header {
  int64_t size;
  int* types;
  Text** names;
  void** items;
};

struct ErrorRequest : Header {
  const char* message;
  int code;
};

struct StreamRequest : Header {
  Context* context;
  void* stream;
};

struct OrdinalRequest : Header {
  Context* context;
  int32_t ordinal;
};

struct AllocateRequest : Header {
  Context* context;
  size_t size, alignment;
  void* data;
};

struct FreeRequest : Header {
  Context* context;
  size_t size;
  void* data;
};

struct DestroyRequest : Header {
  Error* error;
};

struct Api : Header {
  Version version;
  void* internal;
  Error* (*create_error)(ErrorRequest*);
  void* unused_1;
  void (*destroy_error)(DestroyRequest*);
  void* unused_2;
  Error* (*get_stream)(StreamRequest*);
  void* unused_3[4];
  Error* (*allocate)(AllocateRequest*);
  Error* (*free)(FreeRequest*);
  void* unused_4[6];
  Error* (*get_ordinal)(OrdinalRequest*);
};

struct Frame : Header {
  const Api* api;
  Context* context;
  int stage;
  Buffers operands, results;
  Attributes attributes;
};

// By XLA's number for each. Types narrower than a byte are left out, as their packing varies.
constexpr DLDataType kDTypes[] = {{},
                                  {kDLBool, 8, 1},
                                  {kDLInt, 8, 1},
                                  {kDLInt, 16, 1},
                                  {kDLInt, 32, 1},
                                  {kDLInt, 64, 1},
                                  {kDLUInt, 8, 1},
                                  {kDLUInt, 16, 1},
                                  {kDLUInt, 32, 1},
                                  {kDLUInt, 64, 1},
                                  {kDLFloat, 16, 1},
                                  {kDLFloat, 32, 1},
                                  {kDLFloat, 64, 1},
                                  {},
                                  {},
                                  {kDLComplex, 64, 1},
                                  {kDLBfloat, 16, 1},
                                  {},
                                  {kDLComplex, 128, 1},
                                  {kDLFloat8_e5m2, 8, 1},
                                  {kDLFloat8_e4m3fn, 8, 1},
                                  {},
                                  {},
                                  {kDLFloat8_e4m3b11fnuz, 8, 1},
                                  {kDLFloat8_e5m2fnuz, 8, 1},
                                  {kDLFloat8_e4m3fnuz, 8, 1},
                                  {},
                                  {},
                                  {kDLFloat8_e4m3, 8, 1},
                                  {kDLFloat8_e3m4, 8, 1},
                                  {},
                                  {},
                                  {},
                                  {kDLFloat8_e8m0fnu, 8, 1}};

}  // namespace tfk::xla
