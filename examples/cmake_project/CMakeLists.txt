cmake_minimum_required(VERSION 3.18)
project(my_kernels LANGUAGES CXX)

option(WITH_CUDA "Build the CUDA kernel too" OFF)

find_package(tvm_ffi_kernels 0.1 CONFIG REQUIRED)

add_library(my_kernels MODULE ops.cc)
set_target_properties(my_kernels PROPERTIES PREFIX "")
target_link_libraries(my_kernels PRIVATE tvm_ffi_kernels::kernel)

if(WITH_CUDA)
  enable_language(CUDA)
  target_sources(my_kernels PRIVATE ops.cu)
  target_link_libraries(my_kernels PRIVATE tvm_ffi_kernels::cuda_kernel)
endif()
