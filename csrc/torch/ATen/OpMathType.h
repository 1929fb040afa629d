#include <ATen/AccumulateType.h>
