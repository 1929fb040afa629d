// As much of libcuda.so.1 as `tfk doctor` asks: a CUDA 12.4 driver with one GPU.
#include <stdio.h>
#include <stdlib.h>

int cuInit(unsigned flags) { return flags + atoi(getenv("INIT_STATUS")); }
int cuDriverGetVersion(int* version) { return *version = 12040, 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuGetErrorString(int error, const char** text) { return *text = "stand-in", !error; }

int cuDeviceGetName(char* name, int size, int device) {
  return snprintf(name, size, "Stand-in %d", device) < 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  *value = attribute == 75 ? 8 : 9;
  return device;
}
