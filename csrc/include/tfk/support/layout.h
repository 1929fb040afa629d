// Whether a tensor has the rank, layout and alignment that a typed parameter asks for.
#ifndef TFK_SUPPORT_LAYOUT_H_
#define TFK_SUPPORT_LAYOUT_H_

#include <tfk/support/overlap.h>
#include <tfk/support/sizes.h>

namespace tfk::detail {

enum class Flaw {
  kNone,
  kNoneButGaps,  // It fits, and is not contiguous.
  kRank,
  kNotContiguous,
  kLastAxis,
  kBatch,
  kAddress,
  kRowAddress,
};

TFK_COLD inline Flaw FindFlawInStrides(const DLTensor& tensor, const TFKParameter& parameter,
                                       const Dims& dims) {
  int last = tensor.ndim - 1;
  int64_t expected = 0;
  bool started = false;
  for (int axis = last - dims.count; axis >= 0; --axis) {
    if (tensor.shape[axis] == 1) continue;
    // With no axis after them, the batch axes are the last one.
    if (!started && parameter.layout == kTFKRows && !dims.count && tensor.strides[axis] != 1) {
      return Flaw::kLastAxis;
    }
    if (started && tensor.strides[axis] != expected) return Flaw::kBatch;
    expected = tensor.strides[axis] * tensor.shape[axis];
    started = true;
  }
  if (parameter.layout == kTFKRows && dims.count && tensor.shape[last] != 1 &&
      tensor.strides[last] != 1) {
    return Flaw::kLastAxis;
  }
  return Flaw::kNoneButGaps;
}

// The rows of the span, that is: for "..." alone there is just one.
TFK_COLD inline bool RowsAreAligned(const DLTensor& tensor, const TFKParameter& parameter,
                                    const Dims& dims) {
  int64_t dense = 1;
  for (int axis = tensor.ndim - 1; axis >= 0 && dims.count; dense *= tensor.shape[axis--]) {
    if (axis == tensor.ndim - 1 || tensor.shape[axis] == 1) continue;
    int64_t stride = tensor.strides ? tensor.strides[axis] : dense;
    if (stride * ItemBytes(tensor) % parameter.alignment) return false;
  }
  return true;
}

TFK_ALWAYS_INLINE bool HasRank(const DLTensor& tensor, const Dims& dims) {
  return dims.batch ? tensor.ndim >= dims.count : tensor.ndim == dims.count;
}

// Also gives the number of elements, unless the rank is wrong.
TFK_ALWAYS_INLINE Flaw FindFlaw(const DLTensor& tensor, const TFKParameter& parameter,
                                const Dims& dims, uint64_t& count) {
  if (!HasRank(tensor, dims)) return Flaw::kRank;
  Flaw flaw = Flaw::kNone;
  count = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; count *= tensor.shape[axis--]) {
    if (TFK_UNLIKELY(tensor.strides && static_cast<uint64_t>(tensor.strides[axis]) != count) &&
        tensor.shape[axis] != 1) {
      flaw = Flaw::kNotContiguous;
    }
  }
  if (!count) return Flaw::kNone;
  if (flaw != Flaw::kNone && parameter.layout != kTFKContiguous) {
    flaw = FindFlawInStrides(tensor, parameter, dims);
  }
  if (flaw > Flaw::kNoneButGaps) return flaw;
  if (Address(tensor) & (parameter.alignment - 1)) return Flaw::kAddress;
  if (parameter.alignment * 8 > parameter.dtype.bits && !RowsAreAligned(tensor, parameter, dims)) {
    return Flaw::kRowAddress;
  }
  return flaw;
}

TFK_WARM inline Flaw FindFlaw(const DLTensor& tensor, const TFKParameter& parameter,
                              const Dims& dims) {
  uint64_t count;
  return FindFlaw(tensor, parameter, dims, count);
}

[[noreturn]] TFK_COLD inline void FailLayout(const Export& target, Place place,
                                             const DLTensor& tensor, Flaw flaw) {
  const TFKParameter& parameter = target.parameters[place.parameter];
  const Dims& dims = *target.rules[place.parameter].dims;
  Text name = PlaceName(target, place);
  Text shape = TupleText(tensor.shape, tensor.ndim);
  Text strides = TupleText(tensor.strides, tensor.strides ? tensor.ndim : 0);
  // A copy of a destination would take the writes with it.
  Text way;
  way.Format(parameter.access == kTFKIn ? "pass %s.contiguous()" : "pass a contiguous %s",
             name.c_str());
  switch (flaw) {
    case Flaw::kRank:
      Fail("ValueError", "%s has shape %s, but \"%s\" needs %s%d ax%s", name.c_str(), shape.c_str(),
           parameter.dims, dims.batch ? "at least " : "", dims.count,
           dims.count == 1 ? "is" : "es");
    case Flaw::kNotContiguous:
      Fail("ValueError", "%s is not contiguous (strides %s); %s%s", name.c_str(), strides.c_str(),
           way.c_str(), dims.untied ? "" : ", or declare it tfk::strided");
    case Flaw::kLastAxis:
      Fail("ValueError",
           "the last axis of %s is not dense (strides %s); %s, or declare it tfk::strided",
           name.c_str(), strides.c_str(), way.c_str());
    case Flaw::kBatch:
      Fail("ValueError", "the batch axes of %s cannot be seen as one (shape %s, strides %s); %s",
           name.c_str(), shape.c_str(), strides.c_str(), way.c_str());
    case Flaw::kAddress:
      Fail("ValueError", "%s is not aligned to %u bytes; pass a fresh tensor rather than a slice",
           name.c_str(), parameter.alignment);
    default:
      Fail("ValueError",
           "the rows of %s are not aligned to %u bytes (shape %s, strides %s); pad its last axis",
           name.c_str(), parameter.alignment, shape.c_str(), strides.c_str());
  }
}

// For a tensor that has passed FindFlaw.
TFK_WARM inline void FillAxes(const DLTensor& tensor, int rank, bool batch, bool dense,
                              int64_t* sizes, int64_t* strides) {
  int axis = tensor.ndim;
  uint64_t row_major = 1;
  dense |= !tensor.strides;
  for (int i = rank - 1; i >= int{batch}; --i) {
    sizes[i] = tensor.shape[--axis];
    strides[i] = dense ? static_cast<int64_t>(row_major) : tensor.strides[axis];
    row_major *= static_cast<uint64_t>(sizes[i]);
  }
  if (batch) {
    uint64_t count = 1;
    strides[0] = static_cast<int64_t>(row_major);
    for (int i = 0; i < axis; ++i) {
      count *= static_cast<uint64_t>(tensor.shape[i]);
      if (!dense && tensor.shape[i] != 1) strides[0] = tensor.strides[i];
    }
    sizes[0] = static_cast<int64_t>(count);
  }
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_LAYOUT_H_
