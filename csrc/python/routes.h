// How values of a Python type are read. Python decides once for each type; calls look it up here.
#pragma once

#include "support.h"

namespace tfk::python {

// Keep in step with Route in producers/routes.py.
enum class Route {
  kNone,
  kBool,
  kInt,
  kFloat,
  kStr,
  kBytes,
  kSequence,
  kMapping,
  kCallable,
  kConverted,  // The adapter's `convert` gives the tag and payload, or refuses.
  kHandle,
  kTorch,  // Tensors, from here on.
  kNumpy,
  kCupy,
  kExchange,
  kDLPack,
  kCapsule,
  kOwn,
};

// The native side of an Adapter of producers/routes.py. It lives as long as the process.
struct Adapter {
  Route route;
  PyObject* python;
  const DLPackExchangeAPI* exchange;
  PyObject* allocators;  // By packed dtype and device: what makes a tensor from a shape, or None.
  bool holds_cpu, holds_cuda, has_streams;
};

struct RouteEntry {
  PyTypeObject* type;
  Adapter* adapter;
};

inline constexpr size_t kRouteEntries = 512;
extern RouteEntry route_table[kRouteEntries];

__attribute__((cold)) Adapter* LearnAdapter(PyTypeObject* type);

inline size_t RouteIndex(PyTypeObject* type) {
  return reinterpret_cast<uintptr_t>(type) * 0x9e3779b97f4a7c15 >> 55;
}

// Null, with an exception, on failure.
inline Adapter* AdapterOf(PyTypeObject* type) {
  for (size_t at = RouteIndex(type); route_table[at].type; at = (at + 1) % kRouteEntries) {
    if (route_table[at].type == type) return route_table[at].adapter;
  }
  return LearnAdapter(type);
}

}  // namespace tfk::python
