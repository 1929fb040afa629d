// A launch is checked and logged. A kernel computes only if it has been given a body.
#include <cxxabi.h>
#include <string.h>

#include <map>

#include "machine.h"

namespace stand_in {
namespace {

// Copies a launch's arguments, and gives what runs it.
using Body = std::function<void()> (*)(const unsigned* grid, const unsigned* block, void** args);

auto& bodies = *new std::map<std::string, Body>;
auto& planned_statuses = *new std::deque<int>;

struct Kernel {
  std::string name;  // "Copy<float>"
  std::vector<std::string> parameters;
};

Kernel Demangle(const char* mangled) {
  std::unique_ptr<char, void (*)(void*)> plain(abi::__cxa_demangle(mangled, 0, 0, 0), free);
  std::string text = plain ? plain.get() : mangled;
  for (const char* noise : {"(anonymous namespace)::", "void "}) {
    for (size_t at; (at = text.find(noise)) < (*noise == '(' ? text.npos : 1);) {
      text.erase(at, strlen(noise));
    }
  }
  std::vector<std::string> parts(1);
  int depth = 0;
  for (char letter : text) {
    bool starts =
        (letter == '(' && depth == 0) || (letter == ',' && depth == 1 && parts.size() > 1);
    depth += !!strchr("(<{", letter) - !!strchr(")>}", letter);
    if (starts) {
      parts.emplace_back();
    } else if ((depth || parts.size() == 1) && (letter != ' ' || !parts.back().empty())) {
      parts.back() += letter;
    }
  }
  return {parts[0], {parts.begin() + 1, parts.end()}};
}

bool IsSpan(const std::string& type) {
  return type.starts_with("tfk::Span") || type.starts_with("tfk::cuda::");
}

// As Python spells it. A small float is given as its bits.
std::string ValueText(const std::string& type, const void* value) {
  auto as = [&]<class T>(T) { return *static_cast<const T*>(value); };
  if (type == "long" || type == "long long") return std::to_string(as(0L));
  if (type == "unsigned long" || type == "unsigned long long") return std::to_string(as(0UL));
  if (type == "int") return std::to_string(as(0));
  if (type == "unsigned int") return std::to_string(as(0U));
  if (type == "bool") return as(false) ? "True" : "False";
  if (type == "__half" || type == "__nv_bfloat16") return std::to_string(as(uint16_t()));
  if (type != "float" && type != "double") return "None";
  char text[40];
  double number = type == "float" ? as(0.0f) : as(0.0);
  snprintf(text, sizeof text, "%.17e", number);
  return __builtin_isfinite(number) ? text : "None";
}

}  // namespace

void Launch(const char* mangled_name, const Configuration& how, void** arguments) {
  int gpu = CurrentGpu();
  if (auto handle = uintptr_t(how.stream); handle > 2 && int(handle % kGpus) != gpu) {
    Forbid(CUDA_ERROR_INVALID_HANDLE, "a launch on GPU " + std::to_string(gpu) +
                                          " has a stream of GPU " + std::to_string(handle % kGpus));
  }
  if (!planned_statuses.empty()) {
    int status = planned_statuses.front();
    planned_statuses.pop_front();
    if (status) throw Failure{status};
  }
  auto [x, y, z] = how.block;
  if (!x || !y || !z || uint64_t{x} * y * z > 1024 || !how.grid[0] || !how.grid[1] ||
      !how.grid[2] || how.grid[0] > INT32_MAX || how.grid[1] > 65535 || how.grid[2] > 65535) {
    throw Failure{CUDA_ERROR_INVALID_VALUE};
  }

  Kernel kernel = Demangle(mangled_name);
  Work work = {{}, {}, !!strcasestr(kernel.name.c_str(), "spin")};
  std::string values;
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const std::string& type = kernel.parameters[i];
    auto* words = static_cast<int64_t*>(arguments[i]);
    // A span starts with its pointer, then has at least a size and a stride.
    bool is_pointer = type.ends_with('*'), is_span = !is_pointer && IsSpan(type);
    if (is_span) {
      values += "(" + std::to_string(words[0]) + ", " + std::to_string(words[1]) + ", " +
                std::to_string(words[2]) + "), ";
    } else {
      values += ValueText(is_pointer ? "long" : type, arguments[i]) + ", ";
    }
    if (!is_pointer && !is_span) continue;
    auto* address = reinterpret_cast<void*>(words[0]);
    if (int owner = OwnerOf(address); owner >= 0 && owner != gpu) {
      Forbid(CUDA_ERROR_ILLEGAL_ADDRESS, kernel.name + " runs on GPU " + std::to_string(gpu) +
                                             " with memory of GPU " + std::to_string(owner));
    }
    if (IsFreed(address)) Forbid(CUDA_ERROR_ILLEGAL_ADDRESS, kernel.name + " has freed memory");
    work.touches.push_back(address);
  }
  if (bodies.count(kernel.name)) work.run = bodies[kernel.name](how.grid, how.block, arguments);
  Enqueue(how.stream, std::move(work));
  Log("'launch', \"%.200s\", (%u, %u, %u), (%u, %u, %u), %zu, %lu, %d, (%s), (%s)",
      kernel.name.c_str(), how.grid[0], how.grid[1], how.grid[2], x, y, z, how.shared,
      uintptr_t(how.stream), gpu, values.c_str(), how.options.c_str());
}

extern "C" {
void stand_in_set_body(const char* name, Body body) { bodies[name] = body; }
void stand_in_plan_launches(const int* statuses, int count) {
  planned_statuses.assign(statuses, statuses + count);
}
}

}  // namespace stand_in
