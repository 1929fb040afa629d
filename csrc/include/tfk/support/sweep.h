// Finds the pairs among many tensors that may share bytes, without trying every pair.
//
// Sorted by address, a tensor meets only its neighbours. Column slices of one buffer all meet, so
// their addresses are then taken modulo a stride, which sets them apart again. Any modulus is
// safe: two tensors that share a byte also share its remainder.
#ifndef TFK_SUPPORT_SWEEP_H_
#define TFK_SUPPORT_SWEEP_H_

#include <tfk/support/formula.h>
#include <tfk/support/overlap.h>

namespace tfk::detail {

// A tensor that is not empty.
struct Footprint {
  Reach reach;  // Its addresses, or their remainders.
  const DLTensor* tensor;
  Place place;
  bool is_written;
  Footprint* next;
};

class Sweep {
 public:
  // Gets each pair that may share bytes, unless both are only read.
  using Visit = void (*)(const Frame& frame, const Footprint& a, const Footprint& b);

  TFK_ALWAYS_INLINE Sweep(const Frame& frame, Visit visit) : frame_(frame), visit_(visit) {}

  TFK_WARM void Run(Footprint* begin, Footprint* end, int folds_left = 4) const {
    qsort(begin, end - begin, sizeof(Footprint), Compare);
    for (Footprint *group = begin, *stop; group != end; group = stop) {
      intptr_t high = group->reach.high;
      for (stop = group + 1; stop != end && stop->reach.low < high; ++stop) {
        if (stop->reach.high > high) high = stop->reach.high;
      }
      if (stop - group == 1) continue;
      if (folds_left && !Pair(group, stop, false) && Fold(group, stop)) {
        Run(group, stop, folds_left - 1);
      } else {
        Pair(group, stop, true);
      }
    }
  }

 private:
  static constexpr int kFewPairsEach = 4;

  TFK_WARM static int Compare(const void* a, const void* b) {
    intptr_t x = static_cast<const Footprint*>(a)->reach.low;
    intptr_t y = static_cast<const Footprint*>(b)->reach.low;
    return (x > y) - (x < y);
  }

  // Visits the pairs that meet, or else only says whether they are few.
  TFK_WARM bool Pair(Footprint* begin, Footprint* end, bool visits) const {
    int64_t allowed = kFewPairsEach * (end - begin);
    Footprint* open[2] = {};  // Those that have begun: the written ones, then the others.
    for (Footprint* each = begin; each != end; ++each) {
      for (int kind = 0; kind <= int{each->is_written}; ++kind) {
        for (Footprint** link = &open[kind]; Footprint* other = *link;) {
          if (other->reach.high <= each->reach.low) {
            *link = other->next;
            continue;
          }
          if (visits) visit_(frame_, *other, *each);
          if (!visits && --allowed < 0) return false;
          link = &other->next;
        }
      }
      each->next = open[!each->is_written];
      open[!each->is_written] = each;
    }
    return true;
  }

  // Tries the strides of a few of the tensors, and takes the one that crowds them all least.
  TFK_WARM static bool Fold(Footprint* begin, Footprint* end) {
    intptr_t origin = ReachOf(*begin->tensor).low;
    int64_t best = 0;
    double least = 0;
    for (int sample = 0; sample < 4; ++sample) {
      const DLTensor& tensor = *begin[(end - begin - 1) * sample / 3].tensor;
      for (int axis = 0; tensor.strides && axis < tensor.ndim; ++axis) {
        int64_t modulus =
            tensor.shape[axis] > 1 ? llabs(tensor.strides[axis]) * ItemBytes(tensor) : 0;
        if (modulus <= ItemBytes(tensor) || modulus == best) continue;
        double crowding = Crowding(begin, end, origin, modulus);
        if (!best || crowding < least) best = modulus, least = crowding;
      }
    }
    for (Footprint* each = begin; best && each != end; ++each) {
      each->reach = Remainders(*each->tensor, origin, best);
    }
    return best != 0;
  }

  // How many of the tensors a remainder lies in, on average.
  TFK_WARM static double Crowding(const Footprint* begin, const Footprint* end, intptr_t origin,
                                  int64_t modulus) {
    double total = 0;
    Reach all = {INTPTR_MAX, 0};
    for (const Footprint* each = begin; each != end; ++each) {
      Reach reach = Remainders(*each->tensor, origin, modulus);
      total += static_cast<double>(reach.high - reach.low);
      if (reach.low < all.low) all.low = reach.low;
      if (reach.high > all.high) all.high = reach.high;
    }
    return total / static_cast<double>(all.high - all.low);
  }

  // Of the tensor's bytes, counted from `origin`. All of them, if they wrap round.
  TFK_WARM static Reach Remainders(const DLTensor& tensor, intptr_t origin, int64_t modulus) {
    if (!tensor.strides || tensor.dtype.bits * tensor.dtype.lanes % 8) return {0, modulus};
    int64_t width = ItemBytes(tensor);
    for (int axis = 0; axis < tensor.ndim; ++axis) {
      if (tensor.shape[axis] == 1) continue;
      int64_t step = llabs(tensor.strides[axis]) * ItemBytes(tensor);
      width += step % modulus * (tensor.shape[axis] - 1);
    }
    int64_t low = (ReachOf(tensor).low - origin) % modulus;
    if (low < 0) low += modulus;
    return low + width > modulus ? Reach{0, modulus} : Reach{low, low + width};
  }

  const Frame& frame_;
  Visit visit_;
};

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_SWEEP_H_
