// The memory that a kernel may touch: tensors, allocations and variables.
#pragma once

#include <tfk/detail/call.h>
#include <tfk/simulator/engine.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

namespace tfk::detail::sim {
namespace {

class Region {
 public:
  // `sizes` and `strides` count items. With no strides, the items are in row-major order.
  template <class Size>
  Region(Space where, const char* title, const volatile void* first, size_t item_bytes, int rank,
         const Size* sizes, const int64_t* strides = nullptr)
      : space(where), begin(uintptr_t(first)), origin(begin), item_(item_bytes ? item_bytes : 1) {
    name.Format("%s", title);
    int64_t dense = item_, extent = item_bytes;
    for (int axis = rank - 1; axis >= 0; dense *= sizes[axis--]) {
      int64_t size = sizes[axis], stride = strides ? strides[axis] * item_ : dense;
      axes_.push_back({axis, size, stride < 0 ? -stride : stride, stride < 0});
      if (stride < 0) begin += (size - 1) * stride;
    }
    // An axis of one item takes no part in an index, unless it is the only one to run over.
    auto span = [](const Axis& axis) { return axis.size > 1 ? axis.stride : 0; };
    std::stable_sort(axes_.begin(), axes_.end(),
                     [&](auto& a, auto& b) { return span(a) < span(b); });
    bool overlaps_itself = false;
    for (const Axis& axis : axes_) {
      has_gaps |= span(axis) > extent;
      overlaps_itself |= span(axis) && span(axis) < extent;
      extent += (axis.size - 1) * span(axis);
    }
    has_gaps &= !overlaps_itself;
    end = dense ? begin + extent : begin;
  }
  Region(const Region&) = delete;
  ~Region() { free(written); }

  // From now on, reading a byte that nothing wrote is an error.
  void Forget() {
    if (written) {
      memset(written, 0, end - begin);
    } else {
      written = static_cast<uint8_t*>(Allocated(calloc(end - begin + 1, 1)));
    }
  }

  TFK_ALWAYS_INLINE bool Holds(uintptr_t address, size_t bytes) const {
    if (address < begin || address > end || bytes > end - address) return false;
    return !has_gaps || AvoidsGaps(address, bytes);
  }
  bool Overlaps(const Region& other) const { return begin < other.end && other.begin < end; }

  // The first byte of an item that nothing wrote, or 0. Counts such items and all of them.
  uintptr_t FindUnwritten(size_t& unwritten, size_t& all) const {
    uintptr_t first = 0;
    if (begin == end || (!has_gaps && !memchr(written, 0, end - begin))) return 0;
    VisitItems(axes_.size(), begin, [&](uintptr_t address) {
      ++all;
      if (memchr(written + (address - begin), 0, item_) && !unwritten++) first = address;
    });
    return first;
  }

  // "x[2, 3]" of a tensor, and "tile[2][3]" of an array.
  Text Place(uintptr_t address) const {
    std::vector<Axis> index = axes_;
    int64_t offset = address - begin;
    for (auto axis = index.rbegin(); axis != index.rend(); ++axis) {
      int64_t stride = axis->size > 1 ? axis->stride : axis == index.rbegin() ? item_ : 0;
      int64_t count = stride ? (offset - (offset < 0 ? stride - 1 : 0)) / stride : 0;
      offset -= count * stride;
      axis->size = axis->is_reversed ? axis->size - 1 - count : count;
    }
    Text text = name;
    text.Format("%s", List(index, is_array ? "][" : ", ", "[", "]").c_str());
    if (offset >= int64_t(item_)) text.Format(" + %ld bytes", long(offset));
    return text;
  }
  Text Extent() const {
    if (axes_.empty()) return Text().Format("is %zu bytes", size_t(end - begin));
    return is_array ? List(axes_, "][", "has the size [", "]")
                    : List(axes_, ", ", "has the shape (", axes_.size() > 1 ? ")" : ",)");
  }

  Text name;
  Space space;
  uintptr_t begin, end, origin;
  const void* call = nullptr;  // Whose argument it is.
  bool is_writable = true, is_array = false, has_gaps = false;
  bool may_race = true;        // Something can write it during the launch.
  uint8_t* written = nullptr;  // One for each byte. Null if all count as written.

 private:
  struct Axis {
    int position;
    int64_t size, stride;  // The stride is in bytes, and not negative.
    bool is_reversed;
  };

  bool AvoidsGaps(uintptr_t address, size_t bytes) const {
    for (size_t at = address - begin, stop = at + bytes; at < stop; at += item_ - at % item_) {
      int64_t offset = at;
      for (auto axis = axes_.rbegin(); axis != axes_.rend() && axis->size > 1 && axis->stride;
           ++axis) {
        if (offset >= axis->size * axis->stride) return false;
        offset %= axis->stride;
      }
      if (offset >= int64_t(item_)) return false;
    }
    return true;
  }

  template <class Visit>
  void VisitItems(size_t axes, uintptr_t address, const Visit& visit) const {
    if (!axes) return visit(address);
    const Axis& axis = axes_[axes - 1];
    for (int64_t i = 0; i < axis.size; ++i) VisitItems(axes - 1, address + i * axis.stride, visit);
  }

  static Text List(std::vector<Axis> axes, const char* between, const char* open,
                   const char* close) {
    std::sort(axes.begin(), axes.end(), [](auto& a, auto& b) { return a.position < b.position; });
    Text text;
    for (const Axis& axis : axes)
      text.Format("%s%ld", axis.position ? between : open, long(axis.size));
    return text.Format("%s", axes.empty() ? "" : close);
  }

  size_t item_;
  std::vector<Axis> axes_;  // From the shortest stride to the longest.
};

using Regions = std::vector<std::shared_ptr<Region>>;

std::shared_ptr<Region> NewBytes(Space space, const char* name, uintptr_t begin, size_t bytes) {
  return std::make_shared<Region>(space, name, reinterpret_cast<void*>(begin), 1, 1, &bytes);
}

// All that exist now, in any thread's call.
class Registry {
 public:
  // Variables are declared before this unit's statics are made, and threads may outlive them.
  static Registry& Get() {
    static Registry& registry = *new Registry;
    return registry;
  }

  void Add(std::shared_ptr<Region> region) {
    std::lock_guard lock(mutex_);
    regions_.push_back(std::move(region));
  }

  template <class Test>
  size_t RemoveIf(Test test) {
    std::lock_guard lock(mutex_);
    return std::erase_if(regions_, [&](auto& region) { return test(*region); });
  }

  // The newest first, so that an argument's name is used for memory that has several.
  Regions VisibleTo(const void* call) {
    std::lock_guard lock(mutex_);
    Regions visible;
    std::copy_if(regions_.rbegin(), regions_.rend(), std::back_inserter(visible),
                 [=](auto& region) { return !call || !region->call || region->call == call; });
    return visible;
  }

 private:
  std::mutex mutex_;
  Regions regions_;
};

}  // namespace
}  // namespace tfk::detail::sim
