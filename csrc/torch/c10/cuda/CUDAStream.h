// torch's current stream.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk_torch/device_guard.h>

namespace c10::cuda {

inline DeviceIndex current_device() {
  int index;
  C10_CUDA_CHECK(cudaGetDevice(&index));
  return static_cast<DeviceIndex>(index);
}

class CUDAStream {
 public:
  CUDAStream(cudaStream_t stream, DeviceIndex index) : stream_(stream), index_(index) {}

  cudaStream_t stream() const { return stream_; }
  operator cudaStream_t() const { return stream_; }
  DeviceIndex device_index() const { return index_; }
  Device device() const { return {kCUDA, index_}; }
  void synchronize() const {
    CUDAGuard guard(index_);
    C10_CUDA_CHECK(cudaStreamSynchronize(stream_));
  }
  bool operator==(const CUDAStream& other) const {
    return stream_ == other.stream_ && index_ == other.index_;
  }
  bool operator!=(const CUDAStream& other) const { return !(*this == other); }

 private:
  cudaStream_t stream_;
  DeviceIndex index_;
};

inline CUDAStream getDefaultCUDAStream(DeviceIndex index = -1) {
  return {nullptr, index < 0 ? current_device() : index};
}

inline CUDAStream getCurrentCUDAStream(DeviceIndex index = -1) {
  ::tfk::aten::Torch("getCurrentCUDAStream");
  if (index < 0) index = current_device();
  return {static_cast<cudaStream_t>(tfk_stream(kDLCUDA, index)), index};
}

inline void device_synchronize() { C10_CUDA_CHECK(cudaDeviceSynchronize()); }

}  // namespace c10::cuda
