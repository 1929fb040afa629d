// An exported function as the library keeps it, and one call of it.
#ifndef TFK_DETAIL_CALL_H_
#define TFK_DETAIL_CALL_H_

#include <tfk/detail/codec.h>

namespace tfk::detail {

constexpr bool IsTypedList(const TFKParameter& parameter) {
  return parameter.access && parameter.type[0] == 'l';
}

struct Export;
struct Frame;
struct Dims;
struct Loaded;

// What the checks need to know of a parameter, beyond its TFKParameter.
struct Rule {
  bool (*fits)(const TVMFFIAny&, Mismatch&);
  const Dims* dims;
  bool integer;
  bool views_tensor;  // Any tensor fits.
  bool zeroed = false;
  uint32_t pointee_bytes = 0;  // Not 0 for a kernel's pointer, which may alias another.
};

// The extra steps of a function with typed parameters.
struct TypedSteps {
  const Export& (*choose)(const Export& first, const TVMFFIAny* args, int32_t num_args);
  void (*run)(Frame& frame);
  bool (*names_a_size)(const Export& target, int index);
};

// Calls the function with the frame's values.
using Invoker = void (*)(Frame& frame);

struct Defaults {
  // Evaluates our copy of one. Gives an omitted value if there is no copy.
  TVMFFIAny (*make)(int index);
  // Null, or for each position null or what calls the function with only the arguments before it.
  // The rest are then the defaults that a C++ caller gets, with their temporaries alive.
  const Invoker* short_calls;
};

// An integer template argument, which a dims string may name.
struct TemplateSize {
  uint64_t name;
  int64_t value;
  // It is the only value listed, so the name may mean two things, and a mismatch only warns.
  bool is_lenient;
};

struct Export : TFKExport {
  const Rule* rules;
  const TypedSteps* typed;
  Invoker invoke;
  void* callable;
  Defaults defaults;
  const uint64_t* name_ids;  // NameId of each parameter's name, or null.
  const Export* overload;    // The next implementation of the same name.
  TemplateSize* template_sizes;
  int num_template_sizes;
  const char* file;
  int line;
  bool has_result;
  // For a kernel that NVRTC compiled: its number from 1, and its function in each context.
  int kernel;
  mutable const Loaded* loaded;
};

struct Frame {
  // Called once the arguments are converted, as that may need the host's help.
  TFK_ALWAYS_INLINE void Begin() {
    started = true;
    if (call.host && call.host->begin) call.host->begin(call.host);
  }

  // Makes `value`, which this call owns, the argument at `index`.
  TFK_ALWAYS_INLINE void Supply(int index, TVMFFIAny value) {
    owned[num_owned++] = copies[index] = value;
  }

  TFKCall call;
  const Export* target;
  Invoker invoke;
  const TVMFFIAny* values;  // The arguments, or `copies` if any is None or omitted.
  TVMFFIAny* result;
  TVMFFIAny* copies;
  TVMFFIAny* owned;
  int num_owned;
  bool started;
};

// What only the source text says of a function. It may come from another unit than the export.
struct Description {
  const char* name;
  void* callable;
  const char* doc;
  const char* parameter_names;
  const uint64_t* name_ids;
  Defaults defaults;
  int first_default;
  int kernel;
  const Description* next;
};

// FNV-1a, by which a name in a dims string is matched with other names.
constexpr uint64_t NameId(const char* begin, const char* end) {
  uint64_t id = 0xcbf29ce484222325;
  for (; begin != end; ++begin) id = (id ^ static_cast<unsigned char>(*begin)) * 0x100000001b3;
  return id;
}

// These fill the library's table of exports as it loads.
void Register(Export& added);
bool Describe(const Description& description);

// The first implementation of a name. For a template with none in the table, one that says so.
const Export& Find(const char* name);

int CallAmong(const Export& first, bool chooses, void* host, const TVMFFIAny* args,
              int32_t num_args, TVMFFIAny* result);

TFK_ALWAYS_INLINE int Call(const Export& first, void* host, const TVMFFIAny* args, int32_t num_args,
                           TVMFFIAny* result) {
  return CallAmong(first, true, host, args, num_args, result);
}

}  // namespace tfk::detail

#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/support/registry.h>
#endif
#endif  // TFK_DETAIL_CALL_H_
