// What simulated code asks of the simulator in csrc/simulator, which is linked prebuilt.
//
// An error's place is the return address of one of these calls. So whatever calls them is always
// inlined, which puts that address in the user's own function.
#ifndef TFK_SIMULATOR_ENGINE_H_
#define TFK_SIMULATOR_ENGINE_H_

#include <stddef.h>
#include <stdint.h>
#include <tfk/detail/attributes.h>
#include <tfk/detail/cuda_vectors.h>

#pragma GCC visibility push(hidden)
namespace tfk::detail::sim {

inline constexpr int kMostThreads = 1024, kMultiprocessors = 4;
inline constexpr size_t kUsualSharedBytes = 48 << 10, kMostSharedBytes = 227 << 10;

struct Gpu {
  int arch;  // As __CUDA_ARCH__.
  bool checks;

  size_t SharedBytes() const {
    int kilobytes = arch < 800 ? 64 : arch == 800 || arch == 870 ? 163 : arch / 100 == 8 ? 99 : 227;
    return size_t(arch >= 1200 ? 99 : kilobytes) << 10;
  }
};
extern const Gpu gpu;

// A kernel with its arguments.
struct Kernel {
  const char* name;
  int most_threads;
  void* body;
  size_t bytes;
  void (*run)(const void* body);
  void (*destroy)(void* body);
};

// A kernel's function only calls Prepare, and `<<<grid, block>>>` calls Launch after it.
void Prepare(const Kernel& kernel);
void Launch(dim3 grid, dim3 block, size_t shared_bytes);
size_t& AllowedSharedBytes(const void* kernel);

bool IsOnDevice();
[[noreturn]] void Trap(const char* what);

// Gives how many of the threads said true.
#ifdef __clang__
__attribute__((nomerge))
#endif
int Barrier(int site, bool predicate = false);

enum class Collective { kSync, kShuffle, kBallot };
uint64_t Exchange(Collective kind, unsigned mask, uint64_t value = 0, int source = 0);
unsigned ActiveLanes(int site);
int ThreadInBlock();
long long Clock();  // It only counts its calls, so that runs are alike.

// Loops use up a budget, so that one which waits for another thread lets that thread run.
inline constexpr int kCountedTurn = 1, kWaitingTurn = 10;
extern int budget;
void Spend(int cost);

// `is_retry` is for an operation that a plain read of the same address often comes before.
uint64_t BeginAtomic(const void* address, size_t bytes, bool is_retry);
void EndAtomic(void* address, size_t bytes, uint64_t bits);
void Fence(bool is_for_other_blocks);

enum class Space { kShared, kDevice, kConstant, kHost };
struct Shape {
  size_t item_bytes;
  int rank;
  size_t sizes[8];
};
bool Declare(Space space, const char* name, const volatile void* address, const Shape& shape);
bool IsIn(Space space, const volatile void* address);

// The margins are as those of SharedStorage.
struct DynamicStorage {
  char before[8192];
  alignas(1024) char bytes[kMostSharedBytes + 8192];
};
extern DynamicStorage dynamic_storage;

// The runtime's memory calls. `Space::kHost` is for memory that both sides may use.
void* Allocate(size_t bytes, Space space);
bool Free(void* address);
bool Transfer(const void* address, size_t bytes, bool is_written, bool must_be_on_device);
int& LastError();

}  // namespace tfk::detail::sim
#pragma GCC visibility pop
#endif  // TFK_SIMULATOR_ENGINE_H_
