// Whether tensors share bytes. Interleaved slices of one buffer share none, so comparing address
// ranges is only the quick first step.
#ifndef TFK_SUPPORT_OVERLAP_H_
#define TFK_SUPPORT_OVERLAP_H_

#include <tfk/detail/objects.h>

namespace tfk::detail {

enum class Overlap { kNo, kYes, kUndecided };

// The addresses from a tensor's lowest byte to just past its highest. Empty for an empty tensor.
struct Reach {
  intptr_t low, high;
};

TFK_ALWAYS_INLINE int64_t ItemBytes(const DLTensor& tensor) {
  return (tensor.dtype.bits * tensor.dtype.lanes + 7) / 8;
}

TFK_ALWAYS_INLINE intptr_t Address(const DLTensor& tensor) {
  return static_cast<intptr_t>(reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset);
}

TFK_WARM inline Reach ReachOf(const DLTensor& tensor) {
  int64_t below = 0, above = 0, dense = 1;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    if (tensor.shape[axis] == 0) return {0, 0};
  }
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    int64_t span = (tensor.shape[axis] - 1) * (tensor.strides ? tensor.strides[axis] : dense);
    (span < 0 ? below : above) += span;
    dense *= tensor.shape[axis];
  }
  int64_t bits = tensor.dtype.bits * tensor.dtype.lanes;
  return {Address(tensor) + (below * bits >> 3), Address(tensor) + ((above + 1) * bits + 7) / 8};
}

// Decides whether some sum of step[i] * x[i], with 0 <= x[i] <= limit[i], equals a target. That
// is NP-hard in general, but views made by slicing need only a few tries.
class StepSum {
 public:
  TFK_COLD void Add(int64_t step, int64_t limit) {
    if (step < 0) step = -step;
    if (!step || !limit) return;
    int at = 0;
    while (at < count_ && terms_[at].step > step) ++at;
    if (at == count_ || terms_[at].step != step) {
      memmove(terms_ + at + 1, terms_ + at, (count_++ - at) * sizeof(Term));
      terms_[at] = {step, 0, 0, 0};
    }
    terms_[at].limit += limit;
  }

  TFK_COLD Overlap Reaches(int64_t target) {
    terms_[count_] = {};
    for (int at = count_ - 1; at >= 0; --at) {
      Term& term = terms_[at];
      term.most = terms_[at + 1].most + term.step * term.limit;
      term.divisor = term.step;
      for (int64_t other = terms_[at + 1].divisor; other;) {
        int64_t rest = term.divisor % other;
        term.divisor = other, other = rest;
      }
    }
    return Search(0, target) ? (tries_ < 0 ? Overlap::kUndecided : Overlap::kYes) : Overlap::kNo;
  }

 private:
  // `most` and `divisor` are the largest sum and the gcd of this term and all after it.
  struct Term {
    int64_t step, limit, most, divisor;
  };

  TFK_COLD bool Search(int at, int64_t target) {
    const Term& term = terms_[at];
    if (target < 0 || target > term.most) return false;
    if (at == count_) return true;
    if (target % term.divisor) return false;
    int64_t x = target / term.step < term.limit ? target / term.step : term.limit;
    for (; x >= 0 && target - x * term.step <= terms_[at + 1].most; --x) {
      if (--tries_ < 0 || Search(at + 1, target - x * term.step)) return true;
    }
    return false;
  }

  Term terms_[2 * TFK_MAX_RANK + 2];
  int count_ = 0;
  int64_t tries_ = 1 << 20;
};

// For tensors whose reaches meet. A byte of `a`, counted up from its lowest, is a byte of `b`,
// counted down from its highest, when the two counts add up to the distance between those ends.
TFK_COLD inline Overlap SharesBytes(const DLTensor& a, const DLTensor& b) {
  StepSum sum;
  const DLTensor* both[] = {&a, &b};
  for (const DLTensor* tensor : both) {
    if (tensor->ndim > TFK_MAX_RANK || tensor->dtype.bits * tensor->dtype.lanes % 8) {
      return Overlap::kUndecided;
    }
    int64_t dense = 1;
    for (int axis = tensor->ndim - 1; axis >= 0; dense *= tensor->shape[axis--]) {
      if (tensor->shape[axis] == 1) continue;
      int64_t stride = tensor->strides ? tensor->strides[axis] : dense;
      sum.Add(stride * ItemBytes(*tensor), tensor->shape[axis] - 1);
    }
    sum.Add(1, ItemBytes(*tensor) - 1);
  }
  return sum.Reaches(ReachOf(b).high - 1 - ReachOf(a).low);
}

// Two indices meet if they differ first on some axis, by 1 or more, and the later axes make up
// for that. For a tensor that is not empty and has strides.
TFK_COLD inline Overlap SharesBytesWithItself(const DLTensor& tensor) {
  if (tensor.ndim > TFK_MAX_RANK) return Overlap::kUndecided;
  for (int first = 0; first < tensor.ndim; ++first) {
    if (tensor.shape[first] < 2) continue;
    StepSum sum;
    sum.Add(tensor.strides[first], tensor.shape[first] - 2);
    int64_t target = -llabs(tensor.strides[first]);
    for (int axis = first + 1; axis < tensor.ndim; ++axis) {
      if (tensor.shape[axis] < 2) continue;
      sum.Add(tensor.strides[axis], 2 * (tensor.shape[axis] - 1));
      target += llabs(tensor.strides[axis]) * (tensor.shape[axis] - 1);
    }
    Overlap overlap = sum.Reaches(target);
    if (overlap != Overlap::kNo) return overlap;
  }
  return Overlap::kNo;
}

// The same elements, in the same order.
TFK_COLD inline bool IsSameView(const DLTensor& a, const DLTensor& b) {
  if (Address(a) != Address(b) || ItemBytes(a) != ItemBytes(b) || a.ndim != b.ndim) return false;
  int64_t dense = 1;
  for (int axis = a.ndim - 1; axis >= 0; dense *= a.shape[axis--]) {
    if (a.shape[axis] != b.shape[axis]) return false;
    int64_t stride = a.strides ? a.strides[axis] : dense;
    if (a.shape[axis] > 1 && stride != (b.strides ? b.strides[axis] : dense)) return false;
  }
  return true;
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_OVERLAP_H_
