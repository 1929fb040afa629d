#include <tfk_torch/device_guard.h>
