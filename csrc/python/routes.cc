#include "routes.h"

#include "producers.h"

namespace tfk::python {

RouteEntry route_table[kRouteEntries];

namespace {

size_t routes_known = 0;

bool Flag(PyObject* adapter, const char* name) {
  Ref value = PyObject_GetAttrString(adapter, name);
  return value == Py_True;
}

Adapter* NativeSide(PyObject* python) {
  static PyObject* by_adapter = PyDict_New();
  if (PyObject* known = PyDict_GetItem(by_adapter, python)) {
    return static_cast<Adapter*>(PyLong_AsVoidPtr(known));
  }
  Ref route = PyObject_GetAttrString(python, "route");
  Ref exchange = route ? PyObject_GetAttrString(python, "exchange") : nullptr;
  if (!exchange) return nullptr;
  Adapter adapter = {static_cast<Route>(PyLong_AsLong(route)),
                     python,
                     exchange == Py_None ? nullptr : ExchangeTableOf(exchange),
                     nullptr,
                     Flag(python, "holds_cpu"),
                     Flag(python, "holds_cuda"),
                     Flag(python, "has_streams")};
  if (adapter.route == Route::kTorch && !PrepareTorch(adapter)) return nullptr;
  auto* kept = static_cast<Adapter*>(PyMem_RawMalloc(sizeof adapter));
  if (!kept) return PyErr_NoMemory(), nullptr;
  adapter.allocators = PyDict_New();
  *kept = adapter;
  Ref address = adapter.allocators ? PyLong_FromVoidPtr(kept) : nullptr;
  return address && PyDict_SetItem(by_adapter, python, address) == 0 ? kept : nullptr;
}

// The table holds its types, so it starts afresh rather than keep every class ever passed.
void ForgetAll() {
  RouteEntry forgotten[kRouteEntries];
  memcpy(forgotten, route_table, sizeof forgotten);
  memset(route_table, 0, sizeof route_table);
  routes_known = 0;
  for (RouteEntry& entry : forgotten) Py_XDECREF(entry.type);
}

}  // namespace

const DLPackExchangeAPI* ExchangeTableOf(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, "dlpack_exchange_api")) return nullptr;
  auto* header =
      static_cast<DLPackExchangeAPIHeader*>(PyCapsule_GetPointer(capsule, "dlpack_exchange_api"));
  while (header && header->version.major != DLPACK_MAJOR_VERSION) header = header->prev_api;
  return reinterpret_cast<DLPackExchangeAPI*>(header);
}

Adapter* LearnAdapter(PyTypeObject* type) {
  Ref python = CallHelper("_runtime.producers", "adapter_for", "(O)", type);
  Adapter* adapter = python ? NativeSide(python) : nullptr;
  if (!adapter) return nullptr;
  if (routes_known >= kRouteEntries / 2) ForgetAll();
  size_t at = RouteIndex(type);
  while (route_table[at].type) at = (at + 1) % kRouteEntries;
  Py_INCREF(type);
  route_table[at] = {type, adapter};
  ++routes_known;
  return adapter;
}

}  // namespace tfk::python
