// Contexts, memory, and the log.
#include "machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>

namespace stand_in {
namespace {

struct Allocation {
  size_t bytes;
  bool is_freed;
};

// Never destroyed, as other libraries still call as the process exits.
auto& allocations = *new std::map<uintptr_t, Allocation>;
auto& log = *new std::string;
auto& violations = *new std::string;
int resets;

const char* Take(std::string& text) {
  static thread_local std::string taken;
  std::lock_guard lock(mutex);
  taken = std::exchange(text, {});
  return taken.c_str();
}

__attribute__((destructor)) void FailIfNobodyLooked() {
  if (violations.empty()) return;
  fprintf(stderr, "CUDA forbids these:\n%s", violations.c_str());
  _exit(86);
}

}  // namespace

std::recursive_mutex& mutex = *new std::recursive_mutex;
bool started;
int stand_in_arch = 80;
Gpu gpus[kGpus];
thread_local std::vector<Gpu*> contexts;
thread_local const char* entry_point;

void Log(const char* format, ...) {
  char line[2000];
  va_list values;
  va_start(values, format);
  vsnprintf(line, sizeof line, format, values);
  va_end(values);
  (log += line) += '\n';
}

void Forbid(int status, const std::string& reason) {
  violations += entry_point + (": " + reason) + '\n';
  throw Failure{status};
}

Gpu& OpenGpu(int index) {
  if (index < 0 || index >= kGpus) throw Failure{CUDA_ERROR_INVALID_DEVICE};
  if (gpus[index].is_taken) {
    Forbid(CUDA_ERROR_DEVICE_UNAVAILABLE, "another process has GPU " + std::to_string(index));
  }
  gpus[index].has_context = true;
  return gpus[index];
}

int CurrentGpu() {
  if (contexts.empty()) Forbid(CUDA_ERROR_INVALID_CONTEXT, "this thread has no context");
  return int(contexts.back() - gpus);
}

unsigned long long ContextId() { return 1 + CurrentGpu() + resets * kGpus; }

int OwnerOf(const void* address) {
  uintptr_t index = (uintptr_t(address) - kFirstAddress) / kGpuAddresses;
  return index < kGpus ? int(index) : -1;
}

bool IsFreed(const void* address) {
  auto next = allocations.upper_bound(uintptr_t(address));
  if (next == allocations.begin()) return false;
  auto [start, allocation] = *--next;
  return allocation.is_freed && uintptr_t(address) - start < allocation.bytes;
}

// An address is never given twice, so a use after the free shows.
void* Allocate(size_t bytes) {
  int index = CurrentGpu();
  Gpu& gpu = gpus[index];
  CheckSafeDuringCaptures();
  if (!bytes) Forbid(CUDA_ERROR_INVALID_VALUE, "the size is 0");
  if (bytes > kGpuBytes - gpu.bytes_allocated) throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
  uintptr_t address = kFirstAddress + index * kGpuAddresses + gpu.addresses_used;
  void* memory = mmap(reinterpret_cast<void*>(address), bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
  if (memory == MAP_FAILED) throw Failure{CUDA_ERROR_OUT_OF_MEMORY};
  gpu.addresses_used += (bytes / 4096 + 2) * 4096;
  gpu.bytes_allocated += bytes;
  allocations[address] = {bytes, false};
  Log("'allocate', %lu, %zu, %d", address, bytes, index);
  return memory;
}

size_t SizeOf(const void* allocation) {
  auto found = allocations.find(uintptr_t(allocation));
  if (found == allocations.end() || found->second.is_freed) {
    Forbid(CUDA_ERROR_INVALID_VALUE, "this is no allocation");
  }
  return found->second.bytes;
}

void Free(void* allocation) {
  CurrentGpu();
  CheckSafeDuringCaptures();
  size_t bytes = SizeOf(allocation);
  if (IsInUse(allocation)) Forbid(CUDA_ERROR_ILLEGAL_ADDRESS, "unfinished work uses this memory");
  munmap(allocation, bytes);
  allocations[uintptr_t(allocation)].is_freed = true;
  gpus[OwnerOf(allocation)].bytes_allocated -= bytes;
}

extern "C" {
const char* stand_in_take_log() { return Take(log); }
const char* stand_in_take_violations() { return Take(violations); }
Gpu* stand_in_gpu(int index) { return &gpus[index]; }
// As far as modules go, stands for a reset of every GPU.
void stand_in_forget_modules() { ++resets; }
int stand_in_context_depth() { return int(contexts.size()); }
}

}  // namespace stand_in
