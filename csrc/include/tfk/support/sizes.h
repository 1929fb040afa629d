// The named sizes of one call: learnt from the first argument that shows each, checked against
// the others, and used to shape the outputs.
#ifndef TFK_SUPPORT_SIZES_H_
#define TFK_SUPPORT_SIZES_H_

#include <tfk/detail/dims.h>
#include <tfk/support/call.h>

namespace tfk::detail {

// Whether a dims string refers to the parameter, whose value the checks then need.
TFK_WARM inline bool NamesASize(const Export& target, int index) {
  for (int i = 0; target.name_ids && i < target.num_parameters; ++i) {
    const Dims* dims = target.rules[i].dims;
    for (int axis = 0; dims && axis < dims->count; ++axis) {
      if (dims->axes[axis].name == target.name_ids[index]) return true;
    }
  }
  return false;
}

class Sizes {
 public:
  struct Known {
    uint64_t name;
    int64_t value;
    int parameter, axis;  // The axis is -1 for an integer parameter.
  };

  // `room` holds Dims::kMaxAxes items for each parameter.
  TFK_ALWAYS_INLINE Sizes(const Frame& frame, Known* room)
      : target_(*frame.target), values_(frame.values), known_(room) {
    for (int i = 0; target_.name_ids && i < target_.num_parameters; ++i) {
      if (target_.rules[i].integer && IsWhole(values_[i])) {
        known_[count_++] = {target_.name_ids[i], values_[i].v_int64, i, -1};
      }
    }
  }

  // The tensor's rank is already known to be right.
  TFK_ALWAYS_INLINE void Check(int index, const DLTensor& tensor) {
    const Dims& dims = *target_.rules[index].dims;
    int batch_axes = tensor.ndim - dims.count;
    if (dims.batch && !batch_) {
      batch_ = &tensor, batch_axes_ = batch_axes, batch_parameter_ = index;
    } else if (dims.batch) {
      bool same = batch_axes == batch_axes_;
      for (int i = 0; same && i < batch_axes; ++i) same = tensor.shape[i] == batch_->shape[i];
      if (!same) FailBatch(index, tensor);
    }
    for (int i = 0; i < dims.count; ++i) {
      const Axis& axis = dims.axes[i];
      int64_t size = tensor.shape[batch_axes + i];
      if (!axis.name) {
        if (axis.offset != Axis::kAnySize && size != axis.offset) FailAxis(index, tensor, i);
      } else if (const Known* known = Find(axis.name)) {
        if (size != Evaluate(axis, *known)) FailAxis(index, tensor, i);
      } else {
        int64_t value = size - axis.offset;
        if (value < 0 || (axis.scale != 1 && value % axis.scale)) FailAxis(index, tensor, i);
        if (axis.scale != 1) value /= axis.scale;
        known_[count_++] = {axis.name, value, index, batch_axes + i};
      }
    }
  }

  // Writes the shape of an output that was left out, and gives its rank.
  TFK_WARM int Infer(int index, int64_t (&shape)[TFK_MAX_RANK]) const {
    const Dims& dims = *target_.rules[index].dims;
    int rank = 0;
    if (dims.batch) {
      if (!batch_ || batch_axes_ + dims.count > TFK_MAX_RANK) FailOutput(index, nullptr);
      for (; rank < batch_axes_; ++rank) shape[rank] = batch_->shape[rank];
    }
    for (const Axis* axis = dims.axes; axis != dims.axes + dims.count; ++axis) {
      const Known* known = axis->name ? Find(axis->name) : nullptr;
      shape[rank] = known ? Evaluate(*axis, *known) : axis->name ? -1 : axis->offset;
      if (shape[rank++] < 0) FailOutput(index, axis);
    }
    return rank;
  }

 private:
  TFK_ALWAYS_INLINE const Known* Find(uint64_t name) const {
    for (int i = 0; i < count_; ++i) {
      if (known_[i].name == name) return &known_[i];
    }
    return nullptr;
  }

  // Negative if it is no size.
  static TFK_ALWAYS_INLINE int64_t Evaluate(const Axis& axis, const Known& known) {
    auto size = __extension__(__int128(known.value) * axis.scale + axis.offset);
    return known.value < 0 || size > INT64_MAX ? -1 : static_cast<int64_t>(size);
  }

  // `"cols" is 4 (from x, axis 1)`
  TFK_COLD Text Origin(int index, const Axis& axis, const Known& known) const {
    Text text;
    text.Format("\"%.*s\" is %ld (from %s", axis.name_end - axis.name_begin,
                target_.parameters[index].dims + axis.name_begin, long(known.value),
                ParameterName(target_, known.parameter).c_str());
    text.Format(known.axis < 0 ? ")" : ", axis %d)", known.axis);
    return text;
  }

  TFK_COLD Text Subject(int index, const DLTensor& tensor) const {
    Text text;
    text.Format("%s has shape %s", ParameterName(target_, index).c_str(),
                TupleText(tensor.shape, tensor.ndim).c_str());
    return text;
  }

  [[noreturn]] TFK_COLD void FailBatch(int index, const DLTensor& tensor) const {
    Fail("ValueError", "%s, but \"...\" is %s (from %s)", Subject(index, tensor).c_str(),
         TupleText(batch_->shape, batch_axes_).c_str(),
         ParameterName(target_, batch_parameter_).c_str());
  }

  [[noreturn]] TFK_COLD void FailAxis(int index, const DLTensor& tensor, int position) const {
    const Dims& dims = *target_.rules[index].dims;
    const Axis& axis = dims.axes[position];
    const Known* known = axis.name ? Find(axis.name) : nullptr;
    Text text = Subject(index, tensor);
    text.Format(", but ");
    if (!known || axis.scale != 1 || axis.offset != 0) {
      text.Format("axis %d must be %.*s%s", tensor.ndim - dims.count + position,
                  axis.end - axis.begin, target_.parameters[index].dims + axis.begin,
                  known ? ", and " : "");
    }
    Fail("ValueError", "%s%s", text.c_str(), known ? Origin(index, axis, *known).c_str() : "");
  }

  [[noreturn]] TFK_COLD void FailOutput(int index, const Axis* axis) const {
    Text name = ParameterName(target_, index);
    const char* dims = target_.parameters[index].dims;
    if (const Known* known = axis && axis->name ? Find(axis->name) : nullptr) {
      Fail("ValueError", "%s cannot have shape \"%s\" when %s", name.c_str(), dims,
           Origin(index, *axis, *known).c_str());
    }
    if (!axis && batch_) {
      Fail("ValueError", "%s would have more than %d axes", name.c_str(), TFK_MAX_RANK);
    }
    Fail("TypeError", "%s must be passed, as no other argument gives the size of \"%.*s\"",
         name.c_str(), axis ? axis->end - axis->begin : 3, axis ? dims + axis->begin : "...");
  }

  const Export& target_;
  const TVMFFIAny* values_;
  Known* known_;
  int count_ = 0;
  const DLTensor* batch_ = nullptr;
  int batch_axes_ = 0, batch_parameter_ = 0;
};

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_SIZES_H_
