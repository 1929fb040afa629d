#ifndef TFK_PARALLEL_H_
#define TFK_PARALLEL_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <stdint.h>

#ifdef _OPENMP
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <exception>
#endif

namespace tfk {

#ifdef _OPENMP
namespace detail {
// OpenMP's threads do not survive a fork, and a child that waited for them would hang. So this is
// the process that may use them: the one loading the library, unless that is a fork already.
static const pid_t kThreadedProcess = [] {
  constexpr unsigned kForkedWithoutExec = 0x40;
  char stat[256] = "";
  if (FILE* file = fopen("/proc/self/stat", "re")) {
    stat[fread(stat, 1, sizeof stat - 1, file)] = 0;
    fclose(file);
  }
  const char* fields = strrchr(stat, ')');
  unsigned flags = 0;
  if (fields) sscanf(fields, ") %*c %*d %*d %*d %*d %*d %u", &flags);
  return flags & kForkedWithoutExec ? 0 : getpid();
}();
}  // namespace detail
#endif

/// Calls `body(from, to)` on ranges that together are [begin, end). With `openmp=True` they run
/// on several threads, each with at least `grain` items. An exception reaches the caller.
template <class Body>
void parallel_for(int64_t begin, int64_t end, [[maybe_unused]] int64_t grain, const Body& body) {
  if (begin >= end) return;
#ifdef _OPENMP
  int64_t count = end - begin, parts = count / (grain > 1 ? grain : 1);
  if (parts > omp_get_max_threads()) parts = omp_get_max_threads();
  if (parts > 1 && !omp_in_parallel() && getpid() == detail::kThreadedProcess) {
    std::exception_ptr failure;
    // The whole team starts even if some of it has no part, as resizing a team is slow.
#pragma omp parallel for schedule(static, 1)
    for (int64_t part = 0; part < parts; ++part) {
      int64_t size = count / parts, longer = count % parts;
      int64_t from = begin + part * size + (part < longer ? part : longer);
      try {
        body(from, from + size + (part < longer));
      } catch (...) {
#pragma omp critical(tfk_parallel_for)
        if (!failure) failure = std::current_exception();
      }
    }
    if (failure) std::rethrow_exception(failure);
    return;
  }
#endif
  body(begin, end);
}

}  // namespace tfk
#endif  // TFK_PARALLEL_H_
