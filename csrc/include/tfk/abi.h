// The binary contract between a kernel library and its host: layouts only, no code. A released
// layout never changes; a later version may add fields at the end of a struct reached by pointer.
#ifndef TFK_ABI_H_
#define TFK_ABI_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <dlpack/dlpack.h>

// A user's own dlpack.h may predate the versioned tensor, which these headers need.
#if !defined(DLPACK_MAJOR_VERSION) || DLPACK_MAJOR_VERSION != 1
#error "tfk: the dlpack.h that was included first is not DLPack 1.x"
#endif

#define TFK_ABI_VERSION 1

#ifdef __cplusplus
extern "C" {
#endif

// Values and objects, laid out as TVM-FFI lays them out.

typedef enum {
  kTVMFFIAny = -1,  // Sources name this and the others that no value of ours has.
  kTVMFFINone = 0,
  kTVMFFIInt = 1,
  kTVMFFIBool = 2,
  kTVMFFIFloat = 3,
  kTVMFFIOpaquePtr = 4,
  kTVMFFIDataType = 5,
  kTVMFFIDevice = 6,
  kTVMFFIDLTensorPtr = 7,
  kTVMFFIRawStr = 8,
  kTVMFFIByteArrayPtr = 9,
  kTVMFFIObjectRValueRef = 10,
  kTVMFFISmallStr = 11,
  kTVMFFISmallBytes = 12,
  kTVMFFIUnchanged = 13,
  kTVMFFIStaticObjectBegin = 64,  // From here on, the payload is a counted object.
  kTVMFFIObject = 64,
  kTVMFFIStr = 65,
  kTVMFFIBytes = 66,
  kTVMFFIError = 67,
  kTVMFFIFunction = 68,
  kTVMFFIShape = 69,
  kTVMFFITensor = 70,
  kTVMFFIArray = 71,
  kTVMFFIMap = 72,
  kTVMFFIModule = 73,
  kTVMFFIOpaquePyObject = 74,
  kTVMFFIList = 75,
  kTVMFFIDict = 76,
  kTVMFFIVisitInterrupt = 77,
  kTVMFFIBigInt = 78,
  kTVMFFIStaticObjectEnd = 79,
  kTVMFFIDynObjectBegin = 128,
} TVMFFITypeIndex;

typedef enum {
  kTVMFFIObjectDeleterFlagBitMaskStrong = 1,  // Destroy the contents.
  kTVMFFIObjectDeleterFlagBitMaskWeak = 2,    // Free the memory.
  kTVMFFIObjectDeleterFlagBitMaskBoth = 3,
} TVMFFIObjectDeleterFlagBitMask;

typedef void* TVMFFIObjectHandle;
typedef void* TVMFFIStreamHandle;

// Every object starts with this. Its cell follows: a DLTensor, or one of the three below.
typedef struct {
  uint64_t combined_ref_count;  // Strong count in the low half, weak count in the high half.
  int32_t type_index;
  uint32_t __padding;
  void (*deleter)(void* self, int flags);
} TVMFFIObject;

typedef struct {
  const char* data;
  size_t size;
} TVMFFIByteArray;

typedef struct {
  const int64_t* data;
  size_t size;
} TVMFFIShapeCell;

typedef struct {
  void* data;  // TVMFFIAny[size], each owned.
  int64_t size;
  int64_t capacity;
  void (*data_deleter)(void*);
} TVMFFISeqCell;

typedef struct {
  int32_t type_index;
  union {
    uint32_t zero_padding;
    uint32_t small_str_len;
  };
  union {
    int64_t v_int64;
    uint64_t v_uint64;
    double v_float64;
    void* v_ptr;
    const char* v_c_str;
    TVMFFIObject* v_obj;
    DLDataType v_dtype;
    DLDevice v_device;
    char v_bytes[8];
  };
} TVMFFIAny;

// The type of each `__tvm_ffi_<name>` symbol. `self` is a TFKHost* or null. The arguments are
// borrowed. The caller sets `result` to None and owns what it holds afterwards. Gives 0 or -1.
typedef int (*TVMFFISafeCallType)(void* self, const TVMFFIAny* args, int32_t num_args,
                                  TVMFFIAny* result);

// What this project adds.

// Marks in a value's `zero_padding`, which only a call with a TFKHost carries.
enum {
  kTFKOmitted = 1,   // On None: the argument was left out, so its default applies.
  kTFKUnsigned = 1,  // On an Int: the value is v_uint64, and is 2^63 or more.
};

// As the `data` of a prototype to allocate: the library uses the memory only on the call's stream,
// and queues no work on it after its last release. A host may ignore this.
#define TFK_SCRATCH ((void*)1)

// What a library may ask of its caller, for the length of one call and on the calling thread.
// Any entry but `raise` may be null.
typedef struct TFKHost {
  uint32_t abi_version;
  // Records the call's error. `file` is null where no line of the kernel is to blame.
  void (*raise)(struct TFKHost* host, const char* kind, const char* message, const char* file,
                int32_t line);
  void (*warn)(struct TFKHost* host, const char* message);
  void* (*stream)(struct TFKHost* host, DLDevice device);
  // Makes a contiguous tensor object, aligned to at least `alignment` bytes. On failure the host
  // records the error and gives -1.
  int (*allocate)(struct TFKHost* host, const DLTensor* prototype, size_t alignment,
                  TVMFFIObjectHandle* out);
  // Gives a tensor object that keeps a DLTensorPtr argument alive, or null if it is no argument.
  TVMFFIObjectHandle (*retain)(struct TFKHost* host, const DLTensor* argument);
  // Announces a write to an argument. Gives null, or the reason why it may not be written.
  const char* (*claim)(struct TFKHost* host, const DLTensor* argument);
  // The checks have passed and the kernel starts now.
  void (*begin)(struct TFKHost* host);
} TFKHost;

enum { kTFKPlain = 0, kTFKIn = 1, kTFKOut = 2, kTFKInOut = 3 };
enum { kTFKContiguous = 0, kTFKRows = 1, kTFKStrided = 2 };

// For a plain parameter, all but `type` and `optional` is zero. An integer or a C float has its
// `dtype`, also in an optional or a list.
typedef struct {
  const char* type;  // Spelled like a Python annotation: "Tensor", "list[int]", "float | None".
  const char* dims;
  DLDataType dtype;
  int32_t device_type;
  uint32_t alignment;
  uint8_t access;
  uint8_t layout;
  uint8_t optional;
  uint8_t inplace;
} TFKParameter;

// One implementation of an exported name.
typedef struct TFKExport {
  const struct TFKExport* next;
  const char* name;
  const char* doc;              // May be null.
  const char* parameter_names;  // Joined by commas, an unknown one empty. May be null.
  const TFKParameter* parameters;
  const char* result_type;
  const char* cuda_archs;  // Joined by semicolons. Null outside CUDA code, or if unknown.
  // Evaluates the default of a parameter from `first_default` on. Gives 0 or -1.
  int (*default_value)(const struct TFKExport* self, int32_t index, TVMFFIAny* out);
  int32_t num_parameters;
  int32_t first_default;
  int32_t device_type;
} TFKExport;

// What `const TFKLibrary* __tfk_library(void)` returns.
typedef struct {
  uint32_t abi_version;
  const TFKExport* exports;
  // Calls a hand-written export, which is not in `exports`, so that it reaches `host` too.
  int (*call)(TFKHost* host, const char* name, TVMFFISafeCallType function, const TVMFFIAny* args,
              int32_t num_args, TVMFFIAny* result);
  // "Kind: message" of this thread's last failed call that had no host.
  const char* (*last_error)(void);
} TFKLibrary;

// The C++ type behind a handle. A library has one record for each.
typedef struct {
  const char* name;
  const char*
      unit;  // Empty, or what names the source if the type is its own; null if nothing does.
  const TFKLibrary* library;
} TFKHandleType;

// A handle or a map has the type index kTVMFFIObject, and one of these in its header's padding. A
// map's cell is a TVMFFISeqCell of keys and values in turn. It cannot have the index kTVMFFIMap, as
// apache-tvm-ffi would read it by a layout of its own.
enum { kTFKHandleMark = 0x486b6674, kTFKMapMark = 0x4d6b6674 };

// A std::shared_ptr follows it.
typedef struct {
  TVMFFIObject header;
  const char* annotation;  // "Handle[const Plan]"
  const TFKHandleType* type;
  // Null at first. A host that sets it promises to pass the handle only to that module's libraries.
  const TFKLibrary* module;
  int32_t is_const;
} TFKHandle;

#ifdef __cplusplus
}
#endif
#endif  // TFK_ABI_H_
