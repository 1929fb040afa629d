// What a library with function templates tells its host, beside tfk/abi.h and under the same rule:
// a released layout never changes.
#ifndef TFK_DETAIL_TEMPLATE_ABI_H_
#define TFK_DETAIL_TEMPLATE_ABI_H_

#include <tfk/abi.h>

#define TFK_TEMPLATES_VERSION 1

// An "own" type is the one that its dtype deduces, as tfk::f16 is and __half is not.
enum { kTFKOtherArgument, kTFKOwnType, kTFKType, kTFKInteger, kTFKBool, kTFKEnumerator };

// How well an implementation suits a call's arguments.
enum { kTFKOtherKinds = -1, kTFKKindsOnly, kTFKByConversion, kTFKExact };

typedef struct {
  const char* name;
  const char* (*spelling)(void);  // Gives a __PRETTY_FUNCTION__ that ends in it. May be null.
  int64_t value;
  DLDataType dtype;
  uint8_t kind;
  uint8_t is_default;
} TFKTemplateArgument;

// An instance of a template, or with no `arguments` the pattern of those that may yet be built.
typedef struct TFKInstance {
  const struct TFKInstance* next;
  const TFKExport* entry;  // Only that of a listed instance is in TFKLibrary's `exports` too.
  const char* form;        // JSON: which template it is of.
  const TFKTemplateArgument* arguments;
  int32_t num_arguments;
} TFKInstance;

// What `const TFKTemplates* __tfk_templates(void)` returns. The functions take any entry of the
// library, a template's or not.
typedef struct {
  uint32_t version;
  const TFKInstance* instances;
  int (*fit)(const TFKExport* entry, const TVMFFIAny* args, int32_t num_args);
  // Runs that implementation and no other. A pattern only says why the arguments do not fit it.
  int (*call)(const TFKExport* entry, TFKHost* host, const TVMFFIAny* args, int32_t num_args,
              TVMFFIAny* result);
} TFKTemplates;

#endif  // TFK_DETAIL_TEMPLATE_ABI_H_
