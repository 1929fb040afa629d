// Counted objects and tensor descriptors, in C, for libraries and for the Python extension alike.
#ifndef TFK_DETAIL_OBJECTS_H_
#define TFK_DETAIL_OBJECTS_H_

#include <stdlib.h>
#include <string.h>
#include <tfk/abi.h>
#include <tfk/detail/attributes.h>

#define TFK_ONE_WEAK_REFERENCE (1ULL << 32)
#define TFK_MAX_RANK 64

// jax copies any buffer that is aligned to less.
#define TFK_HOST_ALIGNMENT 64

static inline void tfk_object_init(TVMFFIObject* object, int32_t type_index,
                                   void (*deleter)(void*, int)) {
  object->combined_ref_count = TFK_ONE_WEAK_REFERENCE + 1;
  object->type_index = type_index;
  object->__padding = 0;
  object->deleter = deleter;
}

static inline void tfk_object_retain(TVMFFIObject* object) {
  __atomic_fetch_add(&object->combined_ref_count, 1, __ATOMIC_RELAXED);
}

static inline void tfk_object_release(TVMFFIObject* object) {
  uint64_t* count = &object->combined_ref_count;
  uint64_t before = __atomic_fetch_sub(count, 1, __ATOMIC_ACQ_REL);
  if (before == TFK_ONE_WEAK_REFERENCE + 1) {
    object->deleter(object, kTVMFFIObjectDeleterFlagBitMaskBoth);
  } else if ((uint32_t)before == 1) {
    // Another runtime holds weak references, so the memory outlives the contents.
    object->deleter(object, kTVMFFIObjectDeleterFlagBitMaskStrong);
    if (__atomic_sub_fetch(count, TFK_ONE_WEAK_REFERENCE, __ATOMIC_ACQ_REL) == 0) {
      object->deleter(object, kTVMFFIObjectDeleterFlagBitMaskWeak);
    }
  }
}

static TFK_ALWAYS_INLINE void tfk_value_release(const TVMFFIAny* value) {
  if (value->type_index >= kTVMFFIStaticObjectBegin) tfk_object_release(value->v_obj);
}

// The deleter of an object that is one block from malloc and holds nothing else.
static inline void tfk_delete_flat(void* self, int flags) {
  if (flags & kTVMFFIObjectDeleterFlagBitMaskWeak) free(self);
}

// A Str or Bytes object with a copy of the bytes and a NUL after them. Null if out of memory.
static inline TVMFFIObject* tfk_new_bytes(int32_t type_index, const char* data, size_t size) {
  TVMFFIObject* object =
      (TVMFFIObject*)malloc(sizeof(TVMFFIObject) + sizeof(TVMFFIByteArray) + size + 1);
  if (!object) return NULL;
  tfk_object_init(object, type_index, tfk_delete_flat);
  TVMFFIByteArray* cell = (TVMFFIByteArray*)(object + 1);
  char* copy = (char*)(cell + 1);
  if (size) memcpy(copy, data, size);
  copy[size] = 0;
  cell->data = copy;
  cell->size = size;
  return object;
}

static TFK_ALWAYS_INLINE TVMFFISeqCell* tfk_array_cell(const TVMFFIObject* array) {
  return (TVMFFISeqCell*)(array + 1);
}

static TFK_ALWAYS_INLINE TVMFFIAny* tfk_array_items(const TVMFFIObject* array) {
  return (TVMFFIAny*)tfk_array_cell(array)->data;
}

static inline void tfk_delete_array(void* self, int flags) {
  const TVMFFIObject* array = (const TVMFFIObject*)self;
  if (flags & kTVMFFIObjectDeleterFlagBitMaskStrong) {
    for (int64_t i = 0; i < tfk_array_cell(array)->size; ++i) {
      tfk_value_release(&tfk_array_items(array)[i]);
    }
  }
  if (flags & kTVMFFIObjectDeleterFlagBitMaskWeak) free(self);
}

// An empty array whose spare items are None. Null if out of memory.
static inline TVMFFIObject* tfk_new_array(int64_t capacity) {
  if (capacity < 0 || capacity > INT64_MAX / 32) return NULL;
  TVMFFIObject* array = (TVMFFIObject*)calloc(
      1, sizeof(TVMFFIObject) + sizeof(TVMFFISeqCell) + (size_t)capacity * sizeof(TVMFFIAny));
  if (!array) return NULL;
  tfk_object_init(array, kTVMFFIArray, tfk_delete_array);
  tfk_array_cell(array)->data = tfk_array_cell(array) + 1;
  tfk_array_cell(array)->capacity = capacity;
  return array;
}

// Makes a new array a map. Null stays null.
static inline TVMFFIObject* tfk_as_map(TVMFFIObject* array) {
  if (array) array->type_index = kTVMFFIObject, array->__padding = kTFKMapMark;
  return array;
}

static inline int tfk_is_map(const TVMFFIAny* value) {
  return value->type_index == kTVMFFIObject && value->v_obj->__padding == kTFKMapMark;
}

// The descriptor in either form of tensor value, or null for any other value.
static TFK_ALWAYS_INLINE DLTensor* tfk_tensor_of(const TVMFFIAny* value) {
  if (value->type_index == kTVMFFIDLTensorPtr) return (DLTensor*)value->v_ptr;
  return value->type_index == kTVMFFITensor ? (DLTensor*)(value->v_obj + 1) : NULL;
}

// The bytes in any form of string or bytes value. A short one points into `value` itself.
static inline TVMFFIByteArray tfk_bytes_of(const TVMFFIAny* value) {
  TVMFFIByteArray bytes = {value->v_bytes, value->small_str_len};
  if (value->type_index == kTVMFFIRawStr) {
    bytes.data = value->v_c_str;
    bytes.size = strlen(value->v_c_str);
  } else if (value->type_index == kTVMFFIByteArrayPtr) {
    bytes = *(const TVMFFIByteArray*)value->v_ptr;
  } else if (value->type_index >= kTVMFFIStaticObjectBegin) {
    bytes = *(const TVMFFIByteArray*)(value->v_obj + 1);
  }
  return bytes;
}

// Pinned memory counts as the CPU's, and managed memory as CUDA's.
static TFK_ALWAYS_INLINE int32_t tfk_device_kind(int32_t device_type) {
  return device_type == kDLCUDAHost      ? (int32_t)kDLCPU
         : device_type == kDLCUDAManaged ? (int32_t)kDLCUDA
                                         : device_type;
}

static inline void tfk_fill_row_major(int32_t ndim, const int64_t* shape, int64_t* strides) {
  uint64_t stride = 1;  // Unsigned, as the other axes of an empty tensor may overflow.
  for (int32_t axis = ndim - 1; axis >= 0; --axis) {
    strides[axis] = (int64_t)stride;
    stride *= (uint64_t)shape[axis];
  }
}

// The bytes of a contiguous tensor of this shape, or -1 for a negative or overflowing size.
static inline int64_t tfk_dense_bytes(const DLTensor* tensor) {
  int64_t bits = tensor->dtype.bits * tensor->dtype.lanes;
  int empty = 0, overflow = 0;
  for (int32_t axis = 0; axis < tensor->ndim; ++axis) {
    int64_t size = tensor->shape[axis];
    if (size < 0) return -1;
    empty |= size == 0;
    overflow |= __builtin_mul_overflow(bits, size, &bits);
  }
  return empty ? 0 : overflow ? -1 : bits / 8 + (bits % 8 != 0);
}

static inline TFKHandle* tfk_handle_of(const TVMFFIAny* value) {
  int is_handle =
      value->type_index == kTVMFFIStaticObjectBegin && value->v_obj->__padding == kTFKHandleMark;
  return is_handle ? (TFKHandle*)value->v_obj : NULL;
}

// A contiguous tensor object in host memory, all in one block. Null if it cannot be had.
static inline TVMFFIObject* tfk_new_host_tensor(const DLTensor* prototype, size_t alignment) {
  if (alignment < TFK_HOST_ALIGNMENT) alignment = TFK_HOST_ALIGNMENT;
  int64_t bytes = tfk_dense_bytes(prototype);
  if (bytes < 0) return NULL;
  size_t axes = (size_t)prototype->ndim;
  size_t head = sizeof(TVMFFIObject) + sizeof(DLTensor) + 2 * axes * sizeof(int64_t);
  TVMFFIObject* object = (TVMFFIObject*)malloc(head + alignment + (size_t)bytes);
  if (!object) return NULL;
  tfk_object_init(object, kTVMFFITensor, tfk_delete_flat);
  DLTensor* tensor = (DLTensor*)(object + 1);
  *tensor = *prototype;
  tensor->shape = (int64_t*)(tensor + 1);
  tensor->strides = tensor->shape + axes;
  if (axes) memcpy(tensor->shape, prototype->shape, axes * sizeof(int64_t));
  tfk_fill_row_major(tensor->ndim, tensor->shape, tensor->strides);
  char* data = (char*)object + head;
  tensor->data = data + (0 - (uintptr_t)data) % alignment;
  tensor->byte_offset = 0;
  return object;
}

#endif  // TFK_DETAIL_OBJECTS_H_
