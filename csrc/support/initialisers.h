// Runs a library's static initialisers, so that an exception from one can be reported.
//
// An exception must not pass through the system's loader, which holds a lock. So the build makes
// this the library's DT_INIT function, and gives the list of initialisers tags that the loader
// ignores (guard_initialisers, in _runtime/library_file.py).
#ifndef TFK_SUPPORT_INITIALISERS_H_
#define TFK_SUPPORT_INITIALISERS_H_

#include <dlfcn.h>
#include <link.h>
#include <tfk/tfk.h>

namespace tfk::detail {
namespace {

constexpr ElfW(Sxword) kListTag = 0x6074666B, kListBytesTag = 0x6074666D;
using Initialiser = void (*)(int, char**, char**);

bool has_started = false;
char* failure = nullptr;

void Initialise(int argc, char** argv, char** environment) {
  Dl_info library;
  link_map* map;  // patchelf may move the dynamic section from where _DYNAMIC points
  dladdr1(&has_started, &library, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  Initialiser* list = nullptr;
  size_t count = 0;
  for (const ElfW(Dyn)* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    char* address = static_cast<char*>(library.dli_fbase) + entry->d_un.d_ptr;
    if (entry->d_tag == kListTag) list = reinterpret_cast<Initialiser*>(address);
    if (entry->d_tag == kListBytesTag) count = entry->d_un.d_val / sizeof *list;
  }
  try {
    for (size_t i = 0; i < count; ++i) list[i](argc, argv, environment);
  } catch (...) {
    // Any other host would go on to call a library that is half made.
    if (!strstr(library.dli_fname, "/.//")) std::terminate();
    try {
      throw;
    } catch (const std::exception& error) {
      failure = strdup(error.what());
    } catch (...) {
      failure = strdup("something that is not a std::exception");
    }
  }
}

}  // namespace
}  // namespace tfk::detail

// The system's loader makes the first call. A later one gives the exception's text, or null.
extern "C" __attribute__((visibility("default"))) const char* __tfk_initialise(int argc,
                                                                               char** argv,
                                                                               char** environment) {
  using namespace tfk::detail;
  if (!has_started) {
    has_started = true;
    Initialise(argc, argv, environment);
  }
  return failure;
}

#endif  // TFK_SUPPORT_INITIALISERS_H_
