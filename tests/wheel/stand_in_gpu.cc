// Preloaded, it stands in for a driver with one GPU of the generation in $STAND_IN_MAJOR, and for
// a runtime on which every launch finds no code. Nothing runs on it.
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

static int Major() { return atoi(getenv("STAND_IN_MAJOR")); }

extern "C" {
int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuDeviceGetName(char*, int, int) { return 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGetAttribute(int* value, int which, int) {
  return *value = which == 75 ? Major() : 0, 0;
}
int nvmlInit_v2() { return 1; }

cudaError_t cudaGetLastError() { return cudaErrorNoKernelImageForDevice; }
cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* gpu, int) {
  strcpy(gpu->name, "Stand-in GPU");
  gpu->major = Major();
  gpu->minor = 0;
  return cudaSuccess;
}
}
