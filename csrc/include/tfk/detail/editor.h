// Lets clangd read a source of bare kernels as C++, where there is no CUDA toolkit. No build uses
// it.
#ifndef TFK_DETAIL_EDITOR_H_
#define TFK_DETAIL_EDITOR_H_

#pragma GCC system_header

#include <math.h>
#include <stdio.h>
#include <tfk/tfk.h>

#include <tfk/detail/cuda_types.h>

// These headers need the toolkit's. cuda_types.h stands in for their types.
#define __CUDA_RUNTIME_H__
#define __CUDA_FP16_H__
#define __CUDA_BF16_H__
#define __CUDA_FP8_H__

#define __global__
#define __host__
#define __device__
#define __constant__
#define __shared__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

extern const uint3 threadIdx, blockIdx;
extern const dim3 blockDim, gridDim;
extern const int warpSize;

void __syncthreads();
void __syncwarp(unsigned mask = ~0u);
void __threadfence();
unsigned __ballot_sync(unsigned mask, int predicate);
float rsqrtf(float value);

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = 32);
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32);
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32);
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lanes, int width = 32);
template <class T>
T __ldg(const T* address);
template <class T, class Value>
T atomicAdd(T* address, Value value);

#endif  // TFK_DETAIL_EDITOR_H_
