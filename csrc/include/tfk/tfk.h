// Everything that a kernel may use. The loader includes it ahead of the user's source.
#ifndef TFK_TFK_H_
#define TFK_TFK_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

// The loader names the parts that a source cannot be using. Setting their guards also skips the
// source's own #include of one, which would be read with the source's macros in force.
#if defined(TFK_WITHOUT_TYPED) && defined(TFK_PREBUILT_SUPPORT)
#define TFK_FLOATS_H_
#define TFK_LAUNCH_H_
#define TFK_SPAN_H_
#define TFK_TILE_H_
#define TFK_TYPED_H_
#endif
#if defined(TFK_WITHOUT_TENSOR) && defined(TFK_PREBUILT_SUPPORT)
#define TVM_FFI_CONTAINER_SHAPE_H_
#define TVM_FFI_CONTAINER_TENSOR_H_
#define TVM_FFI_CONTAINER_TUPLE_H_
#endif

#include <tfk/detail/hide_letters.h>

#include <tfk/floats.h>
#include <tfk/parallel.h>
#include <tfk/span.h>
#include <tfk/tile.h>
#include <tvm/ffi/container/array.h>  // For std::vector too, whichever parts are skipped.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/container/tuple.h>

#include <tfk/detail/export_macros.h>

#if __cplusplus >= 202002L
#include <tfk/typed.h>
#endif

#ifdef __CUDACC__
#include <tfk/launch.h>
#endif

// The loader, which sets this macro, adds each of these only to a source that uses it.
#ifndef TFK_PREBUILT_SUPPORT
#include <tfk/handle.h>
#include <tfk/owned.h>
#endif

#include <tfk/detail/restore_letters.h>

#endif  // TFK_TFK_H_
