#pragma once

// The C++ runtime looks for a handler before it unwinds anything, and asks each handler's type_info
// whether it matches. ThrowProbe's type_info takes that moment to record the stack. So nothing in
// the runtime is replaced, and a throw that does not reach a tracer costs what it always did.

#include <array>
#include <cstddef>
#include <exception>
#include <string>
#include <utility>
#include <vector>

namespace interlock {

/// Never thrown. Its destructor has no definition, so that the compiler emits no type_info for it.
struct ThrowProbe {
  virtual ~ThrowProbe();
};

/// Remembers where the exception came from that last left `call`.
class ThrowTracer {
 public:
  /// While it lives, it receives the stack of an exception that reaches a probe on this thread.
  struct Recording {
    explicit Recording(const void* frame)
        : tracer_frame{frame}, outer{std::exchange(current, this)} {}
    ~Recording() { current = outer; }
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;

    static inline thread_local Recording* current = nullptr;
    const void* tracer_frame;
    Recording* outer;
    std::array<void*, 256> frames{};
    std::size_t count = 0;
  };

  /// Calls may nest. An exception that passes through several keeps the stack from the innermost.
  template <class Function, class... Arguments>
  [[gnu::noinline]] auto call(const Function& function, Arguments&... arguments) {
    Recording recording{__builtin_frame_address(0)};
    try {
      auto result = function(arguments...);
      error_ = nullptr;
      return result;
    } catch (const ThrowProbe&) {
      throw;
    } catch (...) {
      keep(recording);
      throw;
    }
  }

  /// A line for each frame, from the throw down to the function that was called. Empty if that
  /// returned.
  std::string describe(std::size_t most_lines) const;

 private:
  void keep(const Recording& recording);

  /// Held, so that no other exception can have its address.
  std::exception_ptr error_;
  std::vector<void*> frames_;
};

}  // namespace interlock
