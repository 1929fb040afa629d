#include "device_memory.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "driver.h"
#include "owner.h"
#include "streams.h"

namespace tfk::python {
namespace {

constexpr size_t kDriverAlignment = 256, kSmallestBlock = 512;
constexpr int kRelaxedCaptureMode = 2;
constexpr int kSizeClasses = 64 * 8;
constexpr int kExportsPerWait = 8;  // One wait for the GPU frees at least this many for reuse.
constexpr int kIdleShare = 16;      // A pool keeps at most 1/16 of its GPU's memory idle.

struct Pool;

struct Block {
  Pool* pool;
  void* data;
  size_t bytes;
  bool exported;
  Block* next;
};

// A deleter may touch `released` and `idle_bytes`. The GIL guards the rest.
struct Pool {
  int32_t device;
  void* context;
  size_t idle_bytes, idle_limit;
  Block* released;
  Block* ready[kSizeClasses];
  Block* exported;
  int num_exported;
};
Pool* pools[kMaxDevices];
bool some_pool_is_full;

// Its shape and strides follow it.
struct DeviceTensor {
  TVMFFIObject header;
  DLTensor tensor;
  Block* block;
};

// There are eight sizes from each power of two to the next, so under an eighth is wasted.
int StepShift(size_t bytes) { return 63 - __builtin_clzl(bytes) - 3; }
int SizeClass(size_t bytes) { return 8 * StepShift(bytes) + int(bytes >> StepShift(bytes) & 7); }
size_t RoundUp(size_t bytes) {
  if (bytes < kSmallestBlock) return kSmallestBlock;
  return ((bytes - 1) | ((size_t{1} << StepShift(bytes)) - 1)) + 1;
}

void Push(Block*& list, Block* block) {
  block->next = list;
  list = block;
}

Block* Pop(Block*& list) {
  Block* block = list;
  if (block) list = block->next;
  return block;
}

Block* TakeAll(Block*& list) { return __atomic_exchange_n(&list, nullptr, __ATOMIC_ACQUIRE); }

bool IsOverLimit(const Pool& pool) {
  return __atomic_load_n(&pool.idle_bytes, __ATOMIC_RELAXED) > pool.idle_limit;
}

void Sort(Pool& pool, Block* blocks) {
  while (Block* block = Pop(blocks)) {
    pool.num_exported += block->exported;
    Push(block->exported ? pool.exported : pool.ready[SizeClass(block->bytes)], block);
  }
}

// A capture that we do not know of, on another thread or GPU, forbids these calls in any other
// mode.
template <class Body>
int BesideCaptures(const Pool& pool, Body body) {
  return InContextWithoutGil(pool.context, [&] {
    int mode = kRelaxedCaptureMode;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    int status = body();
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return status;
  });
}

bool WaitForExports(Pool& pool) {
  Block* blocks = TakeAll(pool.exported);
  pool.num_exported = 0;
  int status = InContextWithoutGil(pool.context, driver.cuCtxSynchronize);
  for (Block* block = blocks; block; block = block->next) block->exported = status != 0;
  Sort(pool, blocks);
  return CheckDriver(status, "finish earlier work");
}

// Gives every idle block back to the driver, whose free need not wait for the GPU.
void Empty(Pool& pool) {
  Sort(pool, TakeAll(pool.released));
  Block* blocks = TakeAll(pool.exported);
  bool has_exports = blocks;
  pool.num_exported = 0;
  for (Block*& list : pool.ready) {
    while (Block* block = Pop(list)) Push(blocks, block);
  }
  if (!blocks) return;
  BesideCaptures(pool, [&] {
    int status = has_exports ? driver.cuCtxSynchronize() : driver.cuStreamSynchronize(nullptr);
    while (Block* block = status == 0 ? Pop(blocks) : nullptr) {
      __atomic_sub_fetch(&pool.idle_bytes, block->bytes, __ATOMIC_RELAXED);
      driver.cuMemFree_v2(block->data);
      free(block);
    }
    return status;
  });
  Sort(pool, blocks);
}

// Whether this thread is capturing a graph, on `stream` or on any that it has made current.
bool NoteAnyCapture(int32_t device, void* stream, bool& captured) {
  return NoteCapture(device, nullptr, captured) && NoteCapture(device, stream, captured) &&
         NoteCurrentCaptures(device, captured);
}

void Release(Block* block) {
  Pool& pool = *block->pool;
  __atomic_add_fetch(&pool.idle_bytes, block->bytes, __ATOMIC_RELAXED);
  block->next = __atomic_load_n(&pool.released, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(&pool.released, &block->next, block, true, __ATOMIC_RELEASE,
                                      __ATOMIC_RELAXED)) {
  }
  if (!IsOverLimit(pool)) return;
  __atomic_store_n(&some_pool_is_full, true, __ATOMIC_RELAXED);
  // The job runs on the main thread, which cannot tell whether another is capturing.
  if (syscall(SYS_gettid) == getpid()) RunSoon([](void*) { return EmptyFullPools(), 0; });
}

void DeleteDeviceTensor(void* object, int flags) {
  Block* block = static_cast<DeviceTensor*>(object)->block;
  if ((flags & kTVMFFIObjectDeleterFlagBitMaskStrong) && block) Release(block);
  tfk_delete_flat(object, flags);
}

Pool* PoolOf(int32_t device) {
  void* context = ContextOf(device);
  if (!context || pools[device]) return context ? pools[device] : nullptr;
  size_t total;
  if (!CheckDriver(driver.cuDeviceTotalMem_v2(&total, device), "find the device")) return nullptr;
  auto* pool = static_cast<Pool*>(calloc(1, sizeof(Pool)));
  if (!pool) return PyErr_NoMemory(), nullptr;
  pool->device = device, pool->context = context, pool->idle_limit = total / kIdleShare;
  return pools[device] = pool;
}

Block* NewBlock(Pool& pool, size_t bytes) {
  void* data;
  auto allocate = [&] { return driver.cuMemAlloc_v2(&data, bytes); };
  int status = BesideCaptures(pool, allocate);
  if (status == kOutOfMemory) {
    Empty(pool);
    status = BesideCaptures(pool, allocate);
  }
  if (!CheckDriver(status, "allocate a tensor")) return nullptr;
  auto* block = static_cast<Block*>(malloc(sizeof(Block)));
  if (!block) return PyErr_NoMemory(), nullptr;
  *block = {&pool, data, bytes, false, nullptr};
  return block;
}

Block* TakeBlock(Pool& pool, size_t bytes, void* stream) {
  bool captured = false;
  if (!NoteAnyCapture(pool.device, stream, captured)) return nullptr;
  if (captured) {
    Refuse(PyExc_RuntimeError,
           "cannot be allocated during a graph capture, as no framework would keep it for the "
           "graph; pass it in, or pass a torch or cupy tensor first");
    return nullptr;
  }
  if (IsOverLimit(pool)) Empty(pool);
  // One that is too large to keep is not rounded up, which could cost gigabytes.
  if (bytes > pool.idle_limit) return NewBlock(pool, bytes);
  bytes = RoundUp(bytes);
  Block*& ready = pool.ready[SizeClass(bytes)];
  Sort(pool, TakeAll(pool.released));
  if (!ready && pool.num_exported >= kExportsPerWait && !WaitForExports(pool)) return nullptr;
  if (!ready) return NewBlock(pool, bytes);
  Block* block = Pop(ready);
  __atomic_sub_fetch(&pool.idle_bytes, block->bytes, __ATOMIC_RELAXED);
  if (OrderStreams(pool.device, nullptr, stream)) return block;
  Release(block);
  return nullptr;
}

}  // namespace

TVMFFIObject* NewDeviceTensor(const DLTensor& prototype, size_t alignment, void* stream) {
  Pool* pool = PoolOf(prototype.device.device_id);
  if (!pool) return nullptr;
  size_t axes = prototype.ndim * sizeof(int64_t);
  auto* self = static_cast<DeviceTensor*>(malloc(sizeof(DeviceTensor) + 2 * axes));
  if (!self) return PyErr_NoMemory(), nullptr;
  size_t bytes = tfk_dense_bytes(&prototype), spare = alignment > kDriverAlignment ? alignment : 0;
  self->block = bytes ? TakeBlock(*pool, bytes + spare, stream) : nullptr;
  if (bytes && !self->block) return free(self), nullptr;
  char* data = bytes ? static_cast<char*>(self->block->data) : nullptr;
  if (spare) data += -reinterpret_cast<uintptr_t>(data) % alignment;
  int64_t* shape = reinterpret_cast<int64_t*>(self + 1);
  if (axes) memcpy(shape, prototype.shape, axes);
  self->tensor = {
      data, prototype.device, prototype.ndim, prototype.dtype, shape, shape + prototype.ndim, 0};
  tfk_fill_row_major(prototype.ndim, shape, self->tensor.strides);
  tfk_object_init(&self->header, kTVMFFITensor, DeleteDeviceTensor);
  return &self->header;
}

void EmptyFullPools() {
  if (!__atomic_load_n(&some_pool_is_full, __ATOMIC_RELAXED)) return;
  __atomic_store_n(&some_pool_is_full, false, __ATOMIC_RELAXED);
  for (Pool* pool : pools) {
    if (!pool || !IsOverLimit(*pool)) continue;
    bool captured = false;
    if (!NoteAnyCapture(pool->device, nullptr, captured)) {
      PyErr_Clear();  // As in a forked child. It is no fault of the code that happens to be
                      // running.
    } else if (captured) {
      __atomic_store_n(&some_pool_is_full, true, __ATOMIC_RELAXED);
    } else {
      Empty(*pool);
    }
  }
}

void NoteExport(TVMFFIObject* object) {
  if (object->deleter != DeleteDeviceTensor) return;
  if (Block* block = reinterpret_cast<DeviceTensor*>(object)->block) block->exported = true;
}

}  // namespace tfk::python
