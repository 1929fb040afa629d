// What can be asked of any tensor, view or owner.
#ifndef TFK_DETAIL_TENSOR_ACCESS_H_
#define TFK_DETAIL_TENSOR_ACCESS_H_

#include <tvm/ffi/container/shape.h>

namespace tvm::ffi {

/// Row-major with no gaps. Axes of length 1 do not count; an empty tensor is contiguous.
inline bool IsContiguous(const DLTensor& tensor) {
  if (!tensor.strides) return true;
  bool dense = true;
  uint64_t expected = 1;
  for (int32_t axis = tensor.ndim - 1; axis >= 0; --axis) {
    int64_t size = tensor.shape[axis];
    if (size == 0) return true;
    dense &= size == 1 || static_cast<uint64_t>(tensor.strides[axis]) == expected;
    expected *= static_cast<uint64_t>(size);
  }
  return dense;
}

inline bool IsAligned(const DLTensor& tensor, size_t alignment) {
  return (reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset) % alignment == 0;
}

/// The bytes of the elements, packed, rounded up for sub-byte types.
inline size_t GetDataSize(size_t numel, DLDataType dtype) {
  return (numel * dtype.bits * dtype.lanes + 7) / 8;
}

inline size_t GetDataSize(const DLTensor& tensor) {
  return GetDataSize(ShapeView(tensor.shape, tensor.ndim).Product(), tensor.dtype);
}

}  // namespace tvm::ffi

namespace tfk::detail {

template <class Self>
class TensorAccess {
 public:
  /// The `data` field, without `byte_offset`. Our loader always passes an offset of 0.
  void* data_ptr() const { return tensor().data; }
  uint64_t byte_offset() const { return tensor().byte_offset; }
  DLDataType dtype() const { return tensor().dtype; }
  DLDevice device() const { return tensor().device; }
  int32_t ndim() const { return tensor().ndim; }
  int32_t dim() const { return ndim(); }
  ::tvm::ffi::ShapeView shape() const { return {tensor().shape, static_cast<size_t>(ndim())}; }
  ::tvm::ffi::ShapeView sizes() const { return shape(); }
  ::tvm::ffi::ShapeView strides() const { return {tensor().strides, static_cast<size_t>(ndim())}; }
  int64_t size(int64_t axis) const { return tensor().shape[Wrap(axis)]; }
  int64_t stride(int64_t axis) const { return tensor().strides[Wrap(axis)]; }
  int64_t numel() const { return shape().Product(); }
  bool IsContiguous() const { return ::tvm::ffi::IsContiguous(tensor()); }
  bool is_contiguous() const { return IsContiguous(); }
  bool IsAligned(size_t alignment) const { return ::tvm::ffi::IsAligned(tensor(), alignment); }

 private:
  const DLTensor& tensor() const { return static_cast<const Self*>(this)->descriptor(); }

  int64_t Wrap(int64_t axis) const {
    if (axis < -ndim() || axis >= ndim()) {
      Fail("IndexError", "axis %ld is out of range for a tensor of rank %d", long(axis), ndim());
    }
    return axis < 0 ? axis + ndim() : axis;
  }
};

}  // namespace tfk::detail

namespace tvm::ffi {

template <class Self>
size_t GetDataSize(const ::tfk::detail::TensorAccess<Self>& tensor) {
  return GetDataSize(tensor.numel(), tensor.dtype());
}

}  // namespace tvm::ffi
#endif  // TFK_DETAIL_TENSOR_ACCESS_H_
