// The bodies of tfk/handle.h.
#ifndef TFK_SUPPORT_HANDLE_H_
#define TFK_SUPPORT_HANDLE_H_

#include <tfk/handle.h>

namespace tfk::detail {

TFK_WARM inline bool IsHandleTo(const TVMFFIAny& value, const TFKHandleType& type,
                                bool may_be_const) {
  const TFKHandle* handle = tfk_handle_of(&value);
  if (!handle || (handle->is_const && !may_be_const)) return false;
  // Within a library, the linker has given each type one record.
  if (handle->type->library == type.library) return handle->type == &type;
  // Names are unique only within a module, so they count only if the host checks modules.
  const TFKHandleType& held = *handle->type;
  return handle->module && held.unit && type.unit && !strcmp(held.name, type.name) &&
         !strcmp(held.unit, type.unit);
}

}  // namespace tfk::detail
#endif  // TFK_SUPPORT_HANDLE_H_
