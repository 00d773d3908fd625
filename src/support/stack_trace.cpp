#include "support/stack_trace.hpp"

#include <cstdint>
#include <mutex>

#include <dlfcn.h>
#include <fmt/format.h>

#include INTERLOCK_BACKTRACE_HEADER

#include "support/text.hpp"

namespace interlock {
namespace {

constexpr std::size_t most_name_characters = 200;

void ignore_error(void* /*data*/, const char* /*message*/, int /*number*/) {}

std::string readable(const char* symbol) {
  // Demangling would take the name of a C function, such as `f`, for a type.
  const std::string name = std::string_view{symbol}.starts_with("_Z") ? demangled(symbol) : symbol;
  return std::string{first_characters(name, most_name_characters)};
}

/// An inlined call gives several lines.
int add_source_line(void* lines, std::uintptr_t /*address*/, const char* file, int line,
                    const char* function) {
  if (file == nullptr || function == nullptr) return 0;
  *static_cast<std::string*>(lines) += fmt::format("{}:{}:in {}\n", file, line, readable(function));
  return 0;
}

void set_symbol(void* name, std::uintptr_t /*address*/, const char* symbol,
                std::uintptr_t /*start*/, std::uintptr_t /*size*/) {
  if (symbol != nullptr) *static_cast<std::string*>(name) = ":in " + readable(symbol);
}

}  // namespace

std::string describe_stack(std::span<void* const> return_addresses) {
  // Threads that came at once would each read all the debug information, and keep it.
  static std::mutex mutex;
  const std::lock_guard lock{mutex};
  static backtrace_state* const state = backtrace_create_state(nullptr, 0, ignore_error, nullptr);
  std::string lines;
  for (void* frame : return_addresses) {
    // The first may be the faulting instruction itself. The others follow their call.
    const auto address = reinterpret_cast<std::uintptr_t>(frame) - (lines.empty() ? 0 : 1);
    const std::size_t before = lines.size();
    backtrace_pcinfo(state, address, add_source_line, ignore_error, &lines);
    if (lines.size() > before) continue;
    std::string symbol;
    backtrace_syminfo(state, address, set_symbol, ignore_error, &symbol);
    Dl_info object{};
    const bool is_loaded = ::dladdr(frame, &object) != 0;
    lines += fmt::format("{}+{:#x}{}\n", is_loaded ? object.dli_fname : "?",
                         address - reinterpret_cast<std::uintptr_t>(object.dli_fbase), symbol);
  }
  return lines;
}

}  // namespace interlock
