// The named sizes of one call: learnt from the first argument that shows each, checked against
// the others, and used to shape the outputs. A formula waits until every tensor has been seen, so
// the order of the parameters does not matter. _runtime/sizes.py has the same rules and messages.
#ifndef TFK_SUPPORT_SIZES_H_
#define TFK_SUPPORT_SIZES_H_

#include <tfk/support/call.h>
#include <tfk/support/formula.h>

namespace tfk::detail {

// Stands for "..." among names.
inline constexpr uint64_t kBatchName = 2;

// Whether the dims string of a parameter has the name.
TFK_WARM inline bool Mentions(const Export& target, int index, uint64_t name) {
  const Dims* dims = target.rules[index].dims;
  for (int i = 0; dims && i < dims->count; ++i) {
    const Axis& axis = dims->axes[i];
    if (axis.scale ? axis.name == name : NamesIn(target.parameters[index].dims, axis).Find(name)) {
      return true;
    }
  }
  return dims && dims->batch && !dims->untied && name == kBatchName;
}

// Whether a dims string refers to the parameter, whose value the checks then need.
TFK_WARM inline bool NamesASize(const Export& target, int index) {
  for (int i = 0; target.name_ids && i < target.num_parameters; ++i) {
    if (Mentions(target, i, target.name_ids[index])) return true;
  }
  return false;
}

// "g", or "g[3]".
TFK_COLD inline Text PlaceName(const Export& target, Place place) {
  Text text = ParameterName(target, place.parameter);
  if (place.item >= 0) text.Format("[%d]", place.item);
  return text;
}

// A step that gives false has found a mismatch, which `Refuse` throws. Dispatch only looks.
class Sizes {
 public:
  // One axis of an argument. With no `axis`, its batch axes.
  struct Seen {
    TFK_ALWAYS_INLINE int64_t size() const { return tensor->shape[position]; }

    const DLTensor* tensor;
    const Axis* axis;
    Place place;
    int position;
    enum : uint8_t { kUnchecked, kCheckedSoFar, kChecked } state = kUnchecked;
  };

  static constexpr size_t kItemBytes = sizeof(KnownSize) + sizeof(Seen);

  // Enough if each parameter is seen once, as an axis gives one name at most.
  static TFK_ALWAYS_INLINE int Capacity(const Export& target) {
    return target.num_parameters * Dims::kMaxAxes + target.num_template_sizes;
  }

  // `room` has kItemBytes for each of `capacity` items.
  TFK_ALWAYS_INLINE Sizes(const Export& target, const TVMFFIAny* values, int num_values, void* room,
                          int capacity)
      : target_(target),
        known_{static_cast<KnownSize*>(room), 0},
        waiting_(reinterpret_cast<Seen*>(known_.items + capacity)) {
    for (int i = 0; target.name_ids && i < num_values; ++i) {
      if (target.rules[i].integer && IsWhole(values[i])) {
        known_.Add({target.name_ids[i], values[i].v_int64, {i}, -1});
      }
    }
    for (int i = 0; TFK_UNLIKELY(i < target.num_template_sizes); ++i) {
      const TemplateSize& size = target.template_sizes[i];
      if (!size.is_lenient) known_.Add({size.name, size.value, {-1}, -1});
    }
  }

  // The tensor's rank is already known to be right.
  TFK_ALWAYS_INLINE bool Learn(Place place, const DLTensor& tensor) {
    const Dims& dims = *target_.rules[place.parameter].dims;
    int batch_axes = tensor.ndim - dims.count;
    if (dims.batch && dims.untied) return true;
    if (dims.batch && !batch_) {
      batch_ = &tensor, batch_axes_ = batch_axes, batch_place_ = place;
    } else if (dims.batch) {
      bool same = batch_axes == batch_axes_;
      for (int i = 0; same && i < batch_axes; ++i) same = tensor.shape[i] == batch_->shape[i];
      if (TFK_UNLIKELY(!same)) return Blame({&tensor, nullptr, place, -1});
    }
    for (int i = 0; i < dims.count; ++i) {
      const Axis& axis = dims.axes[i];
      int64_t size = tensor.shape[batch_axes + i];
      bool fits = true;
      if (!axis.name) {
        fits = axis.offset == Axis::kAnySize || size == axis.offset;
      } else if (const KnownSize* known = known_.Find(axis.name)) {
        fits = size == Evaluate(axis, *known);
      } else if (TFK_UNLIKELY(!axis.scale)) {
        waiting_[num_waiting_++] = {&tensor, &axis, place, batch_axes + i};
      } else {
        int64_t value = size - axis.offset;
        fits = value >= 0 && (axis.scale == 1 || value % axis.scale == 0);
        if (axis.scale != 1) value /= axis.scale;
        if (fits) known_.Add({axis.name, value, place, batch_axes + i});
      }
      if (TFK_UNLIKELY(!fits)) return Blame({&tensor, &axis, place, batch_axes + i});
    }
    return true;
  }

  TFK_ALWAYS_INLINE bool IsSettled() const { return !(num_waiting_ | target_.num_template_sizes); }

  // Checks the formulas. A lenient template argument counts only if no tensor shows its name.
  TFK_WARM bool Solve() {
    if (num_waiting_ && !SolveFormulas()) return false;
    for (int i = 0; i < target_.num_template_sizes; ++i) {
      const TemplateSize& size = target_.template_sizes[i];
      if (!size.is_lenient || known_.Find(size.name)) continue;
      known_.Add({size.name, size.value, {-1}, -1});
      if (!SolveFormulas()) return false;
    }
    return true;
  }

  // Throws any mismatch. Of the formulas that stay unsolved, one of each text goes on waiting.
  TFK_WARM void Settle() {
    if (!Solve()) Refuse();
    int kept = 0;
    for (const Seen* seen = waiting_; seen != waiting_ + num_waiting_; ++seen) {
      bool is_new = seen->state == Seen::kUnchecked;
      for (int i = 0; is_new && i < kept; ++i) is_new = !Repeats(*seen, waiting_[i]);
      if (is_new) waiting_[kept++] = *seen;
    }
    num_waiting_ = kept;
  }

  // After `Solve`: a lenient template argument for which a tensor shows another value, or null.
  TFK_WARM const TemplateSize* Overruled() const {
    for (int i = 0; i < target_.num_template_sizes; ++i) {
      const TemplateSize& size = target_.template_sizes[i];
      if (size.is_lenient && known_.Find(size.name)->value != size.value) return &size;
    }
    return nullptr;
  }

  // Lets a name bind anew, for the next position of the lists.
  TFK_WARM void Forget(uint64_t name) {
    if (name == kBatchName) batch_ = nullptr;
    if (const KnownSize* known = known_.Find(name)) {
      known_.items[known - known_.items] = known_.items[--known_.count];
    }
    int kept = 0;
    for (int i = 0; i < num_waiting_; ++i) {
      if (!Names(waiting_[i]).Find(name)) waiting_[kept++] = waiting_[i];
    }
    num_waiting_ = kept;
  }

  // Writes the shape of an output that was left out, and gives its rank.
  TFK_WARM int Infer(Place place, int64_t (&shape)[TFK_MAX_RANK]) const {
    const Dims& dims = *target_.rules[place.parameter].dims;
    int rank = 0;
    if (dims.batch) {
      if (!batch_ || batch_axes_ + dims.count > TFK_MAX_RANK) FailUnknown(place, nullptr);
      for (; rank < batch_axes_; ++rank) shape[rank] = batch_->shape[rank];
    }
    for (const Axis* axis = dims.axes; axis != dims.axes + dims.count; ++axis) {
      const KnownSize* known = axis->name ? known_.Find(axis->name) : nullptr;
      int64_t size = known ? Evaluate(*axis, *known) : axis->name ? -1 : axis->offset;
      shape[rank++] = TFK_UNLIKELY(size < 0) ? InferOrFail(place, *axis) : size;
    }
    return rank;
  }

  TFK_ALWAYS_INLINE const Seen& blamed() const { return blamed_; }

  TFK_ALWAYS_INLINE NamesIn Names(const Seen& seen) const { return {DimsOf(seen), *seen.axis}; }

  [[noreturn]] TFK_COLD void Refuse(const char* advice = "") const {
    Text text = Subject(blamed_);
    if (!blamed_.axis) {
      Fail("ValueError", "%s\"...\" is %s (from %s)", text.c_str(),
           TupleText(batch_->shape, batch_axes_).c_str(), PlaceName(target_, batch_place_).c_str());
    }
    Text origins = Origins(blamed_), axis = TextOf(blamed_);
    NamesIn first = Names(blamed_);
    if (!first.Next() || static_cast<size_t>(first.length) != axis.size()) {
      text.Format("axis %d must be %s%s", blamed_.position, axis.c_str(),
                  origins.size() ? ", and " : "");
    }
    Fail("ValueError", "%s%s%s%s", text.c_str(), origins.c_str(), ending_, advice);
  }

  TFK_COLD void Warn(TFKHost* host, const TemplateSize& overruled) const {
    static bool printed = false;
    bool can_warn = host && host->warn;
    if (!can_warn && __atomic_exchange_n(&printed, true, __ATOMIC_RELAXED)) return;
    const KnownSize& known = *known_.Find(overruled.name);
    Text text;
    text.Format(
        "%s(): %s, but the template argument of that name is %ld; if they are one size, "
        "the result is wrong, and if not, rename one",
        target_.name, Origin(known).c_str(), long(overruled.value));
    if (can_warn) return host->warn(host, text.c_str());
    fprintf(stderr, "warning: %s\n", text.c_str());
  }

  // How the dims strings spell a name.
  TFK_COLD Text Spelling(uint64_t name) const {
    Text text;
    for (int i = 0; i < target_.num_parameters; ++i) {
      const Dims* dims = target_.rules[i].dims;
      for (int axis = 0; dims && axis < dims->count; ++axis) {
        NamesIn names(target_.parameters[i].dims, dims->axes[axis]);
        if (names.Find(name)) return text.Append(names.text, names.length);
      }
    }
    return text;
  }

 private:
  // For an axis that is no formula. Negative if it is no size.
  static TFK_ALWAYS_INLINE int64_t Evaluate(const Axis& axis, const KnownSize& known) {
    int64_t size;
    bool fails = known.value < 0 || __builtin_mul_overflow(known.value, axis.scale, &size) ||
                 __builtin_add_overflow(size, axis.offset, &size);
    return fails ? -1 : size;
  }

  TFK_ALWAYS_INLINE bool Blame(const Seen& seen, const char* ending = "") {
    blamed_ = seen, ending_ = ending;
    return false;
  }

  TFK_ALWAYS_INLINE const char* DimsOf(const Seen& seen) const {
    return target_.parameters[seen.place.parameter].dims;
  }

  TFK_WARM bool SolveFormulas() {
    for (int before = -1; before != known_.count;) {
      before = known_.count;
      for (Seen* seen = waiting_; seen != waiting_ + num_waiting_; ++seen) {
        if (seen->state != Seen::kChecked && !Match(*seen)) return false;
      }
    }
    return true;
  }

  // Checks a formula if enough is known, and learns its one unknown.
  TFK_WARM bool Match(Seen& seen) {
    Formula formula(DimsOf(seen), *seen.axis, known_);
    if (formula.error) return Blame(seen, formula.error);
    if (formula.value.unknown == Formula::kUnsolvable) return true;
    if (formula.value.unknown) {
      known_.Add({formula.value.unknown, formula.Solve(seen.size()), seen.place, seen.position});
      // The solution may be negative, or leave a remainder in a division within the formula.
      Formula solved(DimsOf(seen), *seen.axis, known_);
      if (formula.error || solved.error) return --known_.count, Blame(seen);
      formula.lacks_a_name = solved.lacks_a_name;
    } else if (formula.value.offset != seen.size()) {
      return Blame(seen);
    }
    seen.state = formula.lacks_a_name ? Seen::kCheckedSoFar : Seen::kChecked;
    return true;
  }

  // Whether two unsolved formulas have one text. Refuses them if they may contradict each other.
  TFK_WARM bool Repeats(const Seen& seen, const Seen& earlier) const {
    if (seen.axis->name == earlier.axis->name) {
      if (seen.size() != earlier.size()) FailUnsolved(seen, earlier, 0);
      return true;
    }
    for (NamesIn names = Names(seen); names.Next();) {
      if (!known_.Find(names.id) && Names(earlier).Find(names.id)) {
        FailUnsolved(seen, earlier, names.id);
      }
    }
    return false;
  }

  TFK_WARM int64_t InferOrFail(Place place, const Axis& axis) const {
    if (!axis.name) FailUnknown(place, &axis);
    for (int i = 0; i < num_waiting_; ++i) {
      if (waiting_[i].axis->name == axis.name) return waiting_[i].size();
    }
    Formula formula(target_.parameters[place.parameter].dims, axis, known_);
    if (!formula.error && formula.value.unknown) FailUnknown(place, &axis);
    if (formula.error || formula.value.offset < 0) FailOutput(place, axis, formula.error);
    return formula.value.offset;
  }

  TFK_COLD Text TextOf(const Seen& seen) const {
    return Text().Append(DimsOf(seen) + seen.axis->begin, seen.axis->end - seen.axis->begin);
  }

  // `"cols" is 4 (from x, axis 1)`
  TFK_COLD Text Origin(const KnownSize& known) const {
    Text text;
    text.Format("\"%s\" is %ld ", Spelling(known.name).c_str(), long(known.value));
    if (known.place.parameter < 0) return text.Format("(a template argument)");
    text.Format("(from %s", PlaceName(target_, known.place).c_str());
    return text.Format(known.axis < 0 ? ")" : ", axis %d)", known.axis);
  }

  // Of each known name in the axis.
  TFK_COLD Text Origins(const Seen& seen) const {
    Text text;
    for (NamesIn names = Names(seen); names.Next();) {
      NamesIn first = Names(seen);
      const KnownSize* known = known_.Find(names.id);
      if (known && first.Find(names.id) && first.text == names.text) {
        text.Format(text.size() ? ", and %s" : "%s", Origin(*known).c_str());
      }
    }
    return text;
  }

  TFK_COLD Text Subject(const Seen& seen) const {
    return Text().Format("%s has shape %s, but ", PlaceName(target_, seen.place).c_str(),
                         TupleText(seen.tensor->shape, seen.tensor->ndim).c_str());
  }

  // `shared` is an unknown of both, or 0 if they have one text.
  [[noreturn]] TFK_COLD void FailUnsolved(const Seen& seen, const Seen& earlier,
                                          uint64_t shared) const {
    Text other = PlaceName(target_, earlier.place);
    if (!shared) {
      Fail("ValueError", "%s\"%s\" is %ld (from %s, axis %d)", Subject(seen).c_str(),
           TextOf(seen).c_str(), long(earlier.size()), other.c_str(), earlier.position);
    }
    Fail("ValueError",
         "\"%s\" of %s cannot be checked against \"%s\" of %s, as no argument gives \"%s\"; make "
         "it an integer parameter",
         TextOf(seen).c_str(), PlaceName(target_, seen.place).c_str(), TextOf(earlier).c_str(),
         other.c_str(), Spelling(shared).c_str());
  }

  [[noreturn]] TFK_COLD void FailOutput(Place place, const Axis& axis, const char* ending) const {
    Text origins = Origins({nullptr, &axis, place, 0});
    Fail("ValueError", "%s cannot have shape \"%s\"%s%s%s", PlaceName(target_, place).c_str(),
         target_.parameters[place.parameter].dims, origins.size() ? " when " : "", origins.c_str(),
         ending ? ending : "");
  }

  // With no `axis`, for the batch axes.
  [[noreturn]] TFK_COLD void FailUnknown(Place place, const Axis* axis) const {
    Text name = ParameterName(target_, place.parameter);
    if (!axis && batch_) {
      Fail("ValueError", "%s would have more than %d axes", name.c_str(), TFK_MAX_RANK);
    }
    Fail("TypeError", "%s must be passed, as no other argument gives the size of \"%s\"",
         name.c_str(), axis ? TextOf({nullptr, axis, place, 0}).c_str() : "...");
  }

  const Export& target_;
  KnownSizes known_;
  Seen* waiting_;
  int num_waiting_ = 0;
  const DLTensor* batch_ = nullptr;
  int batch_axes_ = 0;
  // Left unset until they mean something, as every call makes a Sizes.
  union {
    Place batch_place_;
  };
  union {
    Seen blamed_;
  };
  const char* ending_;
};

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_SIZES_H_
