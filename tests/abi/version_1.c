// A library written to version 1 of docs/abi.md, with none of our headers. Such libraries are in
// people's hands, so this file must never change, and every release must load it.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef VERSION
#define VERSION 1
#endif

typedef struct {
  int32_t index;
  uint32_t mark;
  union {
    int64_t number;
    double real;
    void* pointer;
    char bytes[8];
  };
} Value;

typedef struct {
  uint64_t count;
  int32_t index;
  void (*deleter)(void*, int);
} Object;

typedef struct {
  int32_t type, id;
} Device;

typedef struct {
  uint8_t code, bits;
  uint16_t lanes;
} DType;

typedef struct {
  float* data;
  Device device;
  int32_t ndim;
  DType dtype;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} Tensor;

typedef struct Host {
  uint32_t abi_version;
  void (*raise)(struct Host*, const char*, const char*, const char*, int32_t);
  void (*warn)(struct Host*, const char*);
  void* (*stream)(struct Host*, Device);
  int (*allocate)(struct Host*, const Tensor*, size_t, void**);
  void* (*retain)(struct Host*, const Tensor*);
  const char* (*claim)(struct Host*, const Tensor*);
  void (*begin)(struct Host*);
} Host;

typedef struct {
  const char *type, *dims;
  DType dtype;
  int32_t device_type;
  uint32_t alignment;
  uint8_t access, layout, optional, inplace;
} Parameter;

typedef struct Export {
  const struct Export* next;
  const char *name, *doc, *parameter_names;
  const Parameter* parameters;
  const char *result_type, *cuda_archs;
  int (*default_value)(const struct Export*, int32_t, Value*);
  int32_t num_parameters, first_default, device_type;
} Export;

typedef int Function(Host*, const Value*, int32_t, Value*);

typedef struct {
  uint32_t abi_version;
  const Export* exports;
  int (*call)(Host*, const char*, Function*, const Value*, int32_t, Value*);
  const char* (*last_error)(void);
} Library;

static _Thread_local char error[200];
static int live_objects;

static int fail(Host* host, const char* kind, const char* message) {
  if (host) {
    host->raise(host, kind, message, "version_1.c", 7);
  } else {
    snprintf(error, sizeof error, "%s: %s", kind, message);
  }
  return -1;
}

static Tensor* tensor_of(const Value* value) {
  if (value->index == 70) return (Tensor*)((char*)value->pointer + 24);
  return value->index == 7 ? value->pointer : NULL;
}

static int default_step(const Export* self, int32_t index, Value* out) {
  *out = (Value){.index = 3, .real = 0.5};
  return index == self->first_default ? 0 : -1;
}

int __tvm_ffi_add(Host* host, const Value* args, int32_t count, Value* result) {
  const Tensor* x = count ? tensor_of(&args[0]) : NULL;
  if (!x) return fail(host, "TypeError", "x must be a tensor");
  if (count > 1 && args[1].index != 0) {
    const char* refusal = host->claim(host, tensor_of(&args[1]));
    if (refusal) return fail(host, "ValueError", refusal);
    *result = args[1];
  } else {
    if (host->allocate(host, x, 4, &result->pointer) != 0) return -1;
    result->index = 70;
  }
  double step = count > 2 ? args[2].real : 0.5;
  host->begin(host);
  Tensor* y = tensor_of(result);
  for (int64_t i = 0; i < x->shape[0]; ++i) y->data[i] = x->data[i * x->strides[0]] + step;
  return 0;
}

// What the host passed for the first argument: its index and its mark.
int __tvm_ffi_form(Host* host, const Value* args, int32_t count, Value* result) {
  if (!count) return fail(host, "TypeError", "takes an argument");
  *result = (Value){.index = 1, .number = 100 * args[0].index + args[0].mark};
  return 0;
}

int __tvm_ffi_keep(Host* host, const Value* args, int32_t count, Value* result) {
  if (!count) return fail(host, "TypeError", "takes a tensor");
  host->warn(host, "kept");
  *result = (Value){.index = 70, .pointer = host->retain(host, args[0].pointer)};
  return 0;
}

int __tvm_ffi_stream(Host* host, const Value* args, int32_t count, Value* result) {
  if (!count) return fail(host, "TypeError", "takes a device's number");
  *result = (Value){.index = 1, .pointer = host->stream(host, (Device){2, args[0].number})};
  return 0;
}

static void delete_object(void* object, int flags) {
  if (flags & 1) --live_objects;
  if (flags & 2) free(object);
}

// An array of: a short string, true, 2^64 - 1, and how many earlier results are still alive.
int __tvm_ffi_several(Host* host, const Value* args, int32_t count, Value* result) {
  (void)host, (void)args, (void)count;
  struct {
    Object header;
    Value* data;
    int64_t size, capacity;
    void (*data_deleter)(void*);
    Value items[4];
  }* array = calloc(1, sizeof *array);
  array->header = (Object){(1ULL << 32) + 1, 71, delete_object};
  array->data = array->items;
  array->size = array->capacity = 4;
  array->items[0] = (Value){.index = 11, .mark = 5, .bytes = "short"};
  array->items[1] = (Value){.index = 2, .number = 1};
  array->items[2] = (Value){.index = 1, .mark = 1, .number = -1};
  array->items[3] = (Value){.index = 1, .number = live_objects++};
  *result = (Value){.index = 71, .pointer = array};
  return 0;
}

static const Parameter add_parameters[] = {
    {"Tensor", "n", {2, 32, 1}, 1, 4, 1, 2, 0, 0},
    {"Tensor", "n", {2, 32, 1}, 1, 4, 2, 0, 0, 1},
    {.type = "float"},
};
static const Parameter form_parameters[] = {{.type = "Any"}, {.type = "int | None", .optional = 1}};

static const Export form = {NULL, "form", NULL, "a,b", form_parameters, "int", NULL, NULL, 2, 2, 1};
static const Export add = {
    &form, "add", "Adds a step.", "x,y,step", add_parameters, "None", NULL, default_step, 3, 2, 1};

static int call(Host* host, const char* name, Function* function, const Value* args, int32_t count,
                Value* result) {
  if (!strcmp(name, "add") || !strcmp(name, "form")) return fail(host, "KeyError", "it is listed");
  return function(host, args, count, result);
}

static const char* last_error(void) { return error; }

const Library* __tfk_library(void) {
  static const Library library = {VERSION, &add, call, last_error};
  return &library;
}
