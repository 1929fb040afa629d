// As under torch, it uses threads only in a build with -fopenmp.
#pragma once

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <c10/macros/Macros.h>
#include <tfk/parallel.h>

namespace at {
using ::tfk::parallel_for;
}
