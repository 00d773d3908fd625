#include "support/throw_tracer.hpp"

#include <algorithm>
#include <span>
#include <sstream>
#include <string_view>

#include "support/stack_trace.hpp"

namespace interlock {
namespace {

bool mentions(std::string_view line, std::initializer_list<std::string_view> texts) {
  return std::ranges::any_of(texts, [&](auto text) { return line.find(text) != line.npos; });
}

bool is_unwinder(const std::string& line) {
  return mentions(line, {"__gxx_personality", "_Unwind_R", "__cxa_throw", "__cxa_rethrow",
                         "std::rethrow_exception"});
}

/// By its file alone: without debug information, such a frame may hold the callee, inlined.
bool only_forwards(const std::string& line) {
  return mentions(line, {"/include/c++/", "include/interlock/"});
}

}  // namespace

void ThrowTracer::keep(const Recording& recording) {
  std::exception_ptr error = std::current_exception();
  if (error == error_) return;
  error_ = std::move(error);
  frames_.assign(recording.frames.begin(), recording.frames.begin() + recording.count);
}

std::string ThrowTracer::describe(std::size_t most_lines) const {
  if (!error_) return "";
  std::vector<std::string> lines;
  std::istringstream stack{describe_stack(frames_)};
  for (std::string line; std::getline(stack, line);) lines.push_back(std::move(line));

  const auto unwinder = std::find_if(lines.rbegin(), lines.rend(), is_unwinder);
  std::span<const std::string> own{unwinder.base(), lines.end()};
  while (own.size() > 1 && only_forwards(own.back())) own = own.first(own.size() - 1);

  std::string text;
  for (const std::string& line : own.first(std::min(own.size(), most_lines)))
    (text += line) += '\n';
  return text;
}

}  // namespace interlock
