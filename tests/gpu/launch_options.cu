// Bare kernels with launch options and pointers. They include nothing that NVRTC may lack.
#include <cuda_fp16.h>

using namespace tfk::cuda;

// Each block waits for all the others, which ends only if they all run at once.
[[tfk::launch(tfk::resident_grid, 256, 0, tfk::cooperative)]]
__global__ void meet(In<int, "1"> like, Out<int, "2", tfk::zeroed> y) {
  if (threadIdx.x) return;
  atomicAdd(&y(0), 1);
  while (atomicAdd(&y(0), 0) < int(gridDim.x)) {
  }
  atomicAdd(&y(1), 1);
}

[[tfk::launch(blocks, 1024, 0, tfk::cooperative)]]
__global__ void crowd(int* y, int blocks) {}

[[tfk::launch(tfk::sm_count(), 1)]]
__global__ void count_blocks(Out<int, "1", tfk::zeroed> y) {
  atomicAdd(&y(0), 1);
}

[[tfk::launch(y.size(0), 1, 0, tfk::cluster(4))]]
__global__ void rank_in_cluster(Out<int, "n"> y) {
#if __CUDA_ARCH__ >= 900
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(y(blockIdx.x)));
#endif
}

[[tfk::launch((x.size(0) + 255) / 256, 256, 0, tfk::dependent)]]
__global__ void increment(InOut<int, "n"> x) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;\n griddepcontrol.wait;" ::: "memory");
#endif
  int64_t i = blockIdx.x * 256 + threadIdx.x;
  if (i < x.size(0)) x(i) += 1;
}

// By way of the last bytes of its shared memory.
__global__ void narrow(const float2* x, half2* y, half by, int last) {
  extern __shared__ half2 staged[];
  staged[last - threadIdx.x] = __float22half2_rn(x[threadIdx.x]);
  y[threadIdx.x] = __hmul2(staged[last - threadIdx.x], __half2half2(by));
}
