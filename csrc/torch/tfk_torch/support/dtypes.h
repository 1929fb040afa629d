// The bodies of c10/core/ScalarType.h.
#pragma once

#include <c10/core/ScalarType.h>

namespace tfk::aten {

TFK_WARM inline const DType& DTypeOf(c10::ScalarType type) {
  const DType* row = kDTypes;
  while (row->python && row->type != type) ++row;
  return *row;
}

TFK_WARM inline c10::ScalarType ScalarTypeOf(DLDataType dtype) {
  for (const DType* row = kDTypes; row->python; ++row) {
    if (!memcmp(&row->dlpack, &dtype, sizeof dtype)) return row->type;
  }
  Fail("TypeError", "%s has no at::ScalarType in these headers", NameOf(dtype).text);
}

}  // namespace tfk::aten
