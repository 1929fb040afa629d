#include <step.h>

__global__ void Nothing() {}

int answer() { return STEP + EXTRA; }
