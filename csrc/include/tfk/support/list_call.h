// The checks and outputs of a function with typed lists. Each item is checked like one tensor.
#ifndef TFK_SUPPORT_LIST_CALL_H_
#define TFK_SUPPORT_LIST_CALL_H_

#include <tfk/support/sweep.h>
#include <tfk/support/typed_call.h>

namespace tfk::detail {

TFK_WARM inline bool IsTensorList(const TVMFFIAny& value, Mismatch& why) {
  if (value.type_index != kTVMFFIArray) return why.Reject(value, "a list of tensors");
  for (int i = 0; i < LengthOf(value); ++i) {
    if (!IsTensor(tfk_array_items(value.v_obj)[i], why)) return why.Within(i);
  }
  return true;
}

TFK_WARM inline bool IsTensorListOrNone(const TVMFFIAny& value, Mismatch& why) {
  return value.type_index == kTVMFFINone || IsTensorList(value, why);
}

class ListCall {
 public:
  // Over the positions of a list, one axis may give several names.
  static constexpr int kRoomFactor = Dims::kMaxNames / Dims::kMaxAxes;

  // `list_only` has room for Dims::kMaxNames of each parameter, and for "...".
  TFK_ALWAYS_INLINE ListCall(Frame& frame, Sizes& sizes, uint64_t* list_only)
      : frame_(frame), target_(*frame.target), sizes_(sizes), list_only_(list_only) {}
  ListCall(const ListCall&) = delete;
  TFK_ALWAYS_INLINE ~ListCall() { free(footprints_); }

  TFK_WARM void Check() {
    const int count = target_.num_parameters;
    footprints_ = static_cast<Footprint*>(
        Allocated(malloc((CountValues(frame_.values, count) + 1) * sizeof(Footprint))));
    for (int i = 0; i < count; ++i) {
      if (IsList(i)) {
        NoteListOnlyNames(i);
      } else {
        CheckValue({i}, frame_.values[i]);
      }
    }
    int longest = 1;  // Formulas are settled even if every list is empty.
    for (int i = 0; i < count; ++i) {
      int length = IsPassed(i) || IsMade(i) ? CheckedLength(i) : 0;
      if (length > longest) longest = length;
    }
    for (int item = 0; item < longest; ++item) LearnPosition(item, true);
    WarnIfOverruled(frame_, sizes_);

    // In the order of the arguments, in which the host finds them quickest.
    for (int i = 0; i < count; ++i) {
      if (target_.parameters[i].access <= kTFKIn) continue;
      if (const DLTensor* tensor = tfk_tensor_of(&frame_.values[i])) Claim(frame_, {i}, *tensor);
      for (int item = 0; item < LengthOf(frame_.values[i]); ++item) {
        Claim(frame_, {i, item}, *ItemOf(frame_.values[i], item));
      }
    }
    Sweep(frame_, CheckPair).Run(footprints_, footprints_ + num_footprints_);
  }

  TFK_WARM void AllocateOutputs() {
    for (int i = 0; i < target_.num_parameters; ++i) {
      if (IsMade(i)) {
        AllocateList(i);
      } else if (IsLeftOut(frame_, i)) {
        AllocateOutput(frame_, {i}, sizes_);
      }
    }
  }

 private:
  TFK_ALWAYS_INLINE bool IsList(int index) const { return IsTypedList(target_.parameters[index]); }
  TFK_ALWAYS_INLINE bool IsMade(int index) const {
    return IsList(index) && IsLeftOut(frame_, index);
  }
  TFK_ALWAYS_INLINE bool IsPassed(int index) const {
    return IsList(index) && frame_.values[index].type_index == kTVMFFIArray;
  }

  TFK_WARM static size_t CountValues(const TVMFFIAny* values, int count) {
    size_t total = count;
    for (const TVMFFIAny* value = values; value != values + count; ++value) {
      if (LengthOf(*value)) total += CountValues(tfk_array_items(value->v_obj), LengthOf(*value));
    }
    return total;
  }

  TFK_WARM void NoteListOnlyNames(int index) {
    const Dims& dims = *target_.rules[index].dims;
    if (dims.batch) NoteIfListOnly(kBatchName);
    for (int i = 0; i < dims.count; ++i) {
      NamesIn names(target_.parameters[index].dims, dims.axes[i]);
      while (names.Next()) NoteIfListOnly(names.id);
    }
  }

  TFK_WARM void NoteIfListOnly(uint64_t name) {
    for (int i = 0; i < num_list_only_; ++i) {
      if (list_only_[i] == name) return;
    }
    for (int i = 0; i < target_.num_template_sizes; ++i) {
      if (target_.template_sizes[i].name == name) return;
    }
    for (int i = 0; i < target_.num_parameters; ++i) {
      if (target_.rules[i].integer && target_.name_ids && target_.name_ids[i] == name) return;
      if (!IsList(i) && Mentions(target_, i, name)) return;
    }
    list_only_[num_list_only_++] = name;
  }

  TFK_WARM bool AreTied(int a, int b) const {
    for (int i = 0; i < num_list_only_; ++i) {
      if (Mentions(target_, a, list_only_[i]) && Mentions(target_, b, list_only_[i])) return true;
    }
    return false;
  }

  // A list that is left out takes the length of those that share a name with it.
  TFK_WARM int CheckedLength(int index) const {
    int source = IsPassed(index) ? index : -1;
    for (int other = 0; other < target_.num_parameters; ++other) {
      if (other == index || !IsPassed(other) || !AreTied(index, other)) continue;
      if (source < 0) source = other;
      if (LengthOf(frame_.values[other]) != LengthOf(frame_.values[source])) {
        FailLength(source, other);
      }
    }
    if (source < 0) FailLength(index, -1);
    return LengthOf(frame_.values[source]);
  }

  [[noreturn]] TFK_COLD void FailLength(int index, int other) const {
    Text name = ParameterName(target_, index);
    if (other < 0) {
      Fail("TypeError", "%s must be passed, as no other list gives its length", name.c_str());
    }
    Fail("ValueError",
         "%s has length %d, but %s has length %d; their shapes are matched item by item",
         ParameterName(target_, other).c_str(), LengthOf(frame_.values[other]), name.c_str(),
         LengthOf(frame_.values[index]));
  }

  // A tensor, or the tensors within an untyped list.
  TFK_WARM void CheckValue(Place place, const TVMFFIAny& value) {
    for (int i = 0; i < LengthOf(value); ++i) CheckValue(place, tfk_array_items(value.v_obj)[i]);
    const DLTensor* tensor = tfk_tensor_of(&value);
    if (!tensor) return;
    int access = target_.parameters[place.parameter].access;
    Reach reach = access ? CheckTensor(frame_, place, *tensor, sizes_) : ReachOf(*tensor);
    CheckDevice(frame_, place, tensor->device, on_cuda_);
    if (reach.low == reach.high) return;
    footprints_[num_footprints_++] = {reach, tensor, place, access > kTFKIn, nullptr};
  }

  TFK_WARM void LearnPosition(int item, bool is_first_visit) {
    for (int i = 0; i < num_list_only_; ++i) sizes_.Forget(list_only_[i]);
    for (int i = 0; i < target_.num_parameters; ++i) {
      const TVMFFIAny& list = frame_.values[i];
      if (!IsList(i) || item >= LengthOf(list)) continue;
      if (is_first_visit) {
        CheckValue({i, item}, tfk_array_items(list.v_obj)[item]);
      } else if (!sizes_.Learn({i, item}, *ItemOf(list, item))) {
        sizes_.Refuse();
      }
    }
    if (!sizes_.IsSettled()) sizes_.Settle();
  }

  TFK_WARM void AllocateList(int index) {
    int length = CheckedLength(index);
    frame_.Supply(index, Tagged(kTVMFFIArray, Allocated(tfk_new_array(length))));
    for (int item = 0; item < length; ++item) {
      LearnPosition(item, false);
      AllocateOutput(frame_, {index, item}, sizes_);
    }
  }

  // If both are written, blames the first.
  TFK_WARM static void CheckPair(const Frame& frame, const Footprint& a, const Footprint& b) {
    bool is_first = a.place.parameter != b.place.parameter ? a.place.parameter < b.place.parameter
                                                           : a.place.item < b.place.item;
    const Footprint& written = a.is_written && (is_first || !b.is_written) ? a : b;
    const Footprint& other = &written == &a ? b : a;
    CheckApart(frame, written.place, *written.tensor, other.place, *other.tensor);
  }

  Frame& frame_;
  const Export& target_;
  Sizes& sizes_;
  uint64_t* list_only_;  // The names that bind anew at each position.
  int num_list_only_ = 0;
  Footprint* footprints_ = nullptr;
  size_t num_footprints_ = 0;
  Place on_cuda_ = {-1};
};

TFK_WARM inline void RunWithLists(Frame& frame) {
  const Export& target = *frame.target;
  int count = target.num_parameters, capacity = ListCall::kRoomFactor * Sizes::Capacity(target);
  void* room = __builtin_alloca(capacity * Sizes::kItemBytes);
  void* names = __builtin_alloca((count * Dims::kMaxNames + 1) * sizeof(uint64_t));
  Sizes sizes(target, frame.values, count, room, capacity);
  ListCall call(frame, sizes, static_cast<uint64_t*>(names));
  call.Check();
  EnterDevice(frame);
  call.AllocateOutputs();

  int outputs = 0, last_output = 0;
  for (int i = 0; i < count; ++i) {
    if (target.parameters[i].access == kTFKOut) ++outputs, last_output = i;
  }
  InvokeAndReturn(frame, outputs, last_output);
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_LIST_CALL_H_
