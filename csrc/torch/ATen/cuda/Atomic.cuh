// Atomic addition for the element types that CUDA's own lacks.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/util/Half.h>

template <class Format>
__device__ c10::ReducedFloat<Format> atomicAdd(
    c10::ReducedFloat<Format>* address, tfk::aten::Identity<c10::ReducedFloat<Format>> value) {
  Format before = atomicAdd(reinterpret_cast<Format*>(address), tfk::aten::BitCast<Format>(value));
  return {before.bits, c10::ReducedFloat<Format>::from_bits()};
}

__device__ inline void atomicAdd(int64_t* address, int64_t value) {
  atomicAdd(reinterpret_cast<unsigned long long*>(address), static_cast<unsigned long long>(value));
}

template <class T>
__device__ auto gpuAtomicAdd(T* address, tfk::aten::Identity<T> value) {
  return atomicAdd(address, value);
}

template <class T>
__device__ void gpuAtomicAddNoReturn(T* address, tfk::aten::Identity<T> value) {
  atomicAdd(address, value);
}
