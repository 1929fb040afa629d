# find_package(tvm_ffi_kernels CONFIG) gives three targets to link:
#
#   tvm_ffi_kernels::headers      the include path alone, for a host or a C kernel
#   tvm_ffi_kernels::kernel       all that a library of C++ kernels needs
#   tvm_ffi_kernels::cuda_kernel  the same for one with CUDA code, whose failed launches then raise

if(CMAKE_VERSION VERSION_LESS 3.18)
  set(tvm_ffi_kernels_FOUND FALSE)
  set(tvm_ffi_kernels_NOT_FOUND_MESSAGE "tvm_ffi_kernels needs CMake 3.18 or later")
  return()
endif()

get_filename_component(tvm_ffi_kernels_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../include" ABSOLUTE)
if(TARGET tvm_ffi_kernels::headers)
  return()
endif()

add_library(tvm_ffi_kernels::headers INTERFACE IMPORTED)
target_include_directories(tvm_ffi_kernels::headers INTERFACE "${tvm_ffi_kernels_INCLUDE_DIR}")
target_link_libraries(tvm_ffi_kernels::headers INTERFACE ${CMAKE_DL_LIBS})

# Hidden visibility keeps two libraries in one process from sharing the statics of inline functions.
add_library(tvm_ffi_kernels::kernel INTERFACE IMPORTED)
target_link_libraries(tvm_ffi_kernels::kernel INTERFACE tvm_ffi_kernels::headers)
target_compile_features(tvm_ffi_kernels::kernel INTERFACE cxx_std_20)
target_compile_options(tvm_ffi_kernels::kernel INTERFACE
  "$<$<COMPILE_LANGUAGE:C,CXX>:-fvisibility=hidden>")
target_link_options(tvm_ffi_kernels::kernel INTERFACE
  "$<HOST_LINK:LINKER:-Bsymbolic>"
  "$<HOST_LINK:LINKER:--no-undefined>"
  "$<HOST_LINK:LINKER:--exclude-libs=libstdc++.a>")

add_library(tvm_ffi_kernels::cuda_kernel INTERFACE IMPORTED)
target_link_libraries(tvm_ffi_kernels::cuda_kernel INTERFACE tvm_ffi_kernels::kernel)
target_compile_features(tvm_ffi_kernels::cuda_kernel INTERFACE cuda_std_20)
target_compile_options(tvm_ffi_kernels::cuda_kernel INTERFACE
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fvisibility=hidden>")
target_link_options(tvm_ffi_kernels::cuda_kernel INTERFACE
  "$<HOST_LINK:LINKER:--wrap=__cudaPushCallConfiguration>"
  "$<HOST_LINK:LINKER:--wrap=cudaLaunchKernel>"
  "$<HOST_LINK:LINKER:--wrap=cudaLaunchKernelExC>"
  "$<HOST_LINK:LINKER:--wrap=cudaLaunchCooperativeKernel>"
  "$<HOST_LINK:LINKER:--wrap=cudaLaunchKernel_ptsz>"
  "$<HOST_LINK:LINKER:--wrap=cudaLaunchKernelExC_ptsz>"
  "$<HOST_LINK:LINKER:--wrap=cudaLaunchCooperativeKernel_ptsz>")
