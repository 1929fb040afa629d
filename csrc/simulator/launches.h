// A launch: what a GPU would refuse, the memory that it sees, and its blocks in turn.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <unwind.h>

#include <utility>

#include "accesses.h"

// The loader sets this. It runs Python's signal handlers, and says whether one raised.
extern "C" {
__attribute__((visibility("default"))) bool (*__tfk_simulator)(TFKHost* host) = nullptr;
}

namespace tfk::detail::sim {

DynamicStorage dynamic_storage;

namespace {

// What the simulator knows of a call into the library.
struct Visit {
  TFKHost* host;
  Regions device_only;          // Those that host code could not touch on a GPU.
  std::optional<Text> failure;  // It stays, as a GPU's does, even if the exception is caught.
  bool is_interrupted = false;
  std::optional<Text> refusal;  // Why the last launch was refused.
};

thread_local Visit* visit;
thread_local int last_error;
thread_local Kernel prepared;
thread_local void* prepared_in;  // An address in the kernel's function.

std::mutex launch_mutex, settings_mutex;
std::optional<Text> stray_failure;  // Of a launch on a thread of the user's own.
long long clock_ticks;
std::vector<Region*> shared_arrays;
size_t static_shared_bytes, dynamic_shared_bytes, most_shared_bytes;

[[noreturn]] void Raise(const Text& text) {
  Dl_info library;
  dladdr(&__ehdr_start, &library);
  FailAt("SimulationError", text.c_str(), library.dli_fname, 0);
}

void RaiseIfFailed() {
  if (visit->is_interrupted) FailAsRaised();
  if (visit->failure) Raise(*visit->failure);
}

void Fault(const Text& text) {
  std::lock_guard lock(settings_mutex);
  std::optional<Text>& failure = visit ? visit->failure : stray_failure;
  if (!failure) failure.emplace(text);
}

// The limit that a kernel has asked for, or 0.
size_t OptedSharedBytes() { return AllowedSharedBytes(_Unwind_FindEnclosingFunction(prepared_in)); }

std::optional<Text> Refusal(dim3 grid, dim3 threads, size_t shared_bytes) {
  double size = 1.0 * threads.x * threads.y * threads.z;
  Text text;
  if (!size || size > kMostThreads || threads.z > 64) {
    return text.Format("the block is (%u, %u, %u), but has 1 to 1024 threads, and z stops at 64",
                       threads.x, threads.y, threads.z);
  }
  if (!grid.x || !grid.y || !grid.z || grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535) {
    return text.Format("the grid is (%u, %u, %u), but has a block, and y and z stop at 65535",
                       grid.x, grid.y, grid.z);
  }
  if (size > prepared.most_threads) {
    return text.Format("the block has %.0f threads, but its __launch_bounds__ allow %d", size,
                       prepared.most_threads);
  }
  size_t opted = shared_bytes ? OptedSharedBytes() : 0;
  if (shared_bytes <= (opted ? opted : kUsualSharedBytes)) return {};
  return text.Format(
      "it asks for %zu bytes of dynamic shared memory, but may have %zu; tfk::launch "
      "or cudaFuncSetAttribute allows more",
      shared_bytes, opted ? opted : kUsualSharedBytes);
}

// Left-over values would differ from one run to the next. These bytes are NaN, or -1.
void Scramble(Region& shared) {
  memset(reinterpret_cast<void*>(shared.begin), 0xff, shared.end - shared.begin);
  if (gpu.checks) shared.Forget();
}

void AddConstants(uintptr_t begin, size_t bytes) {
  regions.push_back(NewBytes(Space::kConstant, "", begin, bytes));
  regions.back()->is_writable = regions.back()->may_race = false;
}

void MapMemory() {
  regions = Registry::Get().VisibleTo(visit);
  regions.push_back(NewBytes(Space::kShared, "dynamic shared memory",
                             uintptr_t(dynamic_storage.bytes), dynamic_shared_bytes));
  for (const auto& each : regions) {
    if (each->space == Space::kShared) shared_arrays.push_back(each.get());
    each->may_race =
        each->is_writable || std::any_of(regions.begin(), regions.end(), [&](auto& other) {
          return other->is_writable && other->Overlaps(*each);
        });
  }
  AddConstants(uintptr_t(kernel.body), kernel.bytes);
  for (void* each : std::initializer_list<void*>{&threadIdx, &blockIdx, &blockDim, &gridDim}) {
    AddConstants(uintptr_t(each), sizeof(dim3));  // clang checks these reads too.
  }
  auto base = uintptr_t(&__ehdr_start);
  auto* segments = reinterpret_cast<const Elf64_Phdr*>(base + __ehdr_start.e_phoff);
  for (const Elf64_Phdr* each = segments; each != segments + __ehdr_start.e_phnum; ++each) {
    if (each->p_type == PT_LOAD) AddConstants(base + each->p_vaddr, each->p_filesz);
  }
}

bool IsInterrupted(timespec& asked) {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if ((now.tv_sec - asked.tv_sec) * 1000 + (now.tv_nsec - asked.tv_nsec) / 1'000'000 < 50)
    return false;
  asked = now;
  return visit && visit->host && __tfk_simulator &&
         (visit->is_interrupted = __tfk_simulator(visit->host));
}

void RunBlocks() {
  timespec asked;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &asked);
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z) {
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) {
        BeginBlock();
        order.BeginBlock(RunningBlock(), block.size);
        for (Region* each : shared_arrays) Scramble(*each);
        while (block.live) {
          RunSlice();
          if (finding || thrown || IsInterrupted(asked)) return;
        }
      }
    }
  }
  if (const Text* race = RaceLeftAtTheEnd()) finding.emplace(*race);
}

template <class Action>
void ForLaunchState(Action act) {
  [&](auto&... each) { (act(each), ...); }(pages, overwrites, atomic_reads, volatile_race,
                                           shared_arrays, regions, finding, thrown);
}

// Another thread's launch never ends in a forked child, and may have left its state half changed.
[[maybe_unused]] const int forgets_at_fork = pthread_atfork(nullptr, nullptr, [] {
  if (launch_mutex.try_lock()) return launch_mutex.unlock();
  auto renew = [](auto& part) { std::construct_at(&part); };
  ForLaunchState(renew), renew(order), renew(launch_mutex), renew(settings_mutex);
});

void Run(Kernel launched, dim3 grid, dim3 threads, size_t shared_bytes) {
  std::lock_guard lock(launch_mutex);
  struct Ending {
    ~Ending() {
      ForLaunchState([](auto& part) { std::destroy_at(&part), std::construct_at(&part); });
      fflush(stdout);
    }
  } ending;
  if (!MapStacks()) Fail("MemoryError", "there is no room for the simulated threads' stacks");
  kernel = launched, gridDim = grid, blockDim = threads;
  clock_ticks = 0, static_shared_bytes = 0, dynamic_shared_bytes = shared_bytes;
  most_shared_bytes = shared_bytes && OptedSharedBytes() ? gpu.SharedBytes() : kUsualSharedBytes;
  ResetThreads(threads);
  int shift = 64 - __builtin_clzl(2 * block.size - 1) - 1;
  if (gpu.checks && 1.0 * grid.x * grid.y * grid.z * (1 << shift) > 1ul << 32) {
    return Fault(
        Text().Format("%s has more than the 2^32 threads that can be checked", kernel.name));
  }
  order.BeginLaunch(shift);
  memset(recent, 0, sizeof recent);
  MapMemory();
  RunBlocks();
  if (finding) Fault(*finding);
  if (thrown && visit) std::rethrow_exception(thrown);
  if (thrown) Fault(Text().Format("a check failed in the kernel %s", kernel.name));
}

// A kernel that was called with no <<<>>> is still here when the next comes, or the call ends.
void DropUnlaunched() {
  if (!prepared.body) return;
  Fault(Text().Format("the kernel %s was called with no <<<grid, block>>>", prepared.name));
  prepared.destroy(std::exchange(prepared.body, nullptr));
}

}  // namespace

long long Clock() { return clock_ticks += 1000; }

int& LastError() { return last_error; }

size_t& AllowedSharedBytes(const void* function) {
  static auto& allowed = *new std::map<const void*, size_t>;
  std::lock_guard lock(settings_mutex);
  return allowed[function];
}

void Prepare(const Kernel& given) {
  if (IsOnFiber()) {
    Stop(Finding(Text().Format("the simulator does not run dynamic parallelism"),
                 Step("launches", TFK_SITE)));
  }
  DropUnlaunched();
  prepared = given, prepared_in = __builtin_return_address(0);
}

void Launch(dim3 grid, dim3 threads, size_t shared_bytes) {
  if (!prepared.body) return;
  const Kernel launched = prepared;
  std::unique_ptr<void, void (*)(void*)> body(std::exchange(prepared.body, nullptr),
                                              launched.destroy);
  if (visit) RaiseIfFailed();
  if (std::optional<Text> why = Refusal(grid, threads, shared_bytes)) {
    last_error = strstr(why->c_str(), "shared memory") ? 1 : 9;
    if (visit)
      visit->refusal.emplace(
          Text().Format("a GPU would refuse %s: %s", launched.name, why->c_str()));
    return;
  }
  Run(launched, grid, threads, shared_bytes);
  if (visit) RaiseIfFailed();
}

bool Declare(Space space, const char* name, const volatile void* address, const Shape& shape) {
  const bool is_local = IsOnFiber(), is_dynamic = address == dynamic_storage.bytes;
  if (is_local && space == Space::kShared) {
    for (const Region* each : shared_arrays) {
      if (each->origin == uintptr_t(address) && each->is_array) return true;
    }
  } else if (is_local ? RegionAt(uintptr_t(address), 1, true) != nullptr : is_dynamic) {
    return true;
  }
  Shape actual = shape;
  if (is_dynamic) {
    size_t row = shape.item_bytes;
    for (int axis = 1; axis < shape.rank; ++axis) row *= shape.sizes[axis];
    actual.sizes[0] = dynamic_shared_bytes / row;
  }
  auto region =
      std::make_shared<Region>(space, name, address, actual.item_bytes, actual.rank, actual.sizes);
  region->is_array = true, region->is_writable = space != Space::kConstant;
  if (!is_local) return Registry::Get().Add(region), true;

  if (is_dynamic) {  // It only gives the memory a name and a type.
    auto& old = *std::find_if(shared_arrays.begin(), shared_arrays.end(),
                              [&](Region* each) { return each->origin == region->origin; });
    region->end = old->end, region->written = std::exchange(old->written, nullptr);
    old->end = old->begin, old = region.get();
  } else if (space == Space::kShared) {
    Scramble(*region), shared_arrays.push_back(region.get());
    static_shared_bytes += region->end - region->begin;
    size_t all = static_shared_bytes + dynamic_shared_bytes;
    if (static_shared_bytes > kUsualSharedBytes || all > most_shared_bytes) {
      Text what;
      what.Format(
          "a GPU would refuse the launch: with %s, a block has %zu bytes of shared memory, "
          "and may have %zu",
          name, all, all > most_shared_bytes ? most_shared_bytes : kUsualSharedBytes);
      Stop(Finding(what, Step("declares it", TFK_SITE)));
    }
  }
  regions.insert(regions.begin(), std::move(region));
  return true;
}

bool IsIn(Space space, const volatile void* address) {
  if (!IsOnFiber()) return false;
  const Region* region = RegionAt(uintptr_t(address), 1);
  return region && region->space == space;
}

void Trap(const char* what) {
  if (!IsOnFiber()) abort();
  Stop(Finding(Text().Format("%s", what), Step("stops", TFK_SITE)));
}

}  // namespace tfk::detail::sim
