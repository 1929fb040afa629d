// CUDA's __pipeline_memcpy_async and its kin. Under NVRTC they would make uint64_t a long long.
#ifndef TFK_DEVICE_RTC_PIPELINE_H_
#define TFK_DEVICE_RTC_PIPELINE_H_

#define uint64_t __tfk_uint64_t
#define uintptr_t __tfk_uintptr_t
#include <cuda_pipeline.h>
#undef uint64_t
#undef uintptr_t

#endif  // TFK_DEVICE_RTC_PIPELINE_H_
