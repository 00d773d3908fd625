#include "cli/streams.hpp"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <iostream>

#include <fmt/format.h>
#include <unistd.h>

#include <interlock/errors.hpp>

#include "cli/signals.hpp"
#include "support/file_descriptor.hpp"
#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock::cli {

// A pipe is first copied to a file that has no name.
std::ifstream open_rereadable(const std::string& name) {
  std::ifstream input{name == "-" ? "/dev/stdin" : name, std::ios::binary};
  if (!input)
    throw ConfigError{fmt::format("cannot read {}: {}", in_quotes(name), error_text(errno))};
  if (input.tellg() >= 0) return input;
  std::string path = std::filesystem::temp_directory_path() / "interlock-XXXXXX";
  const FileDescriptor created{::mkstemp(path.data())};
  std::ofstream writer{path, std::ios::binary};
  std::ifstream copy{path, std::ios::binary};
  ::unlink(path.c_str());
  if (!created ||
      std::copy(std::istreambuf_iterator{input}, {}, std::ostreambuf_iterator{writer}).failed() ||
      !writer.flush()) {
    throw Error{"cannot keep a temporary copy of the input: " + error_text(errno)};
  }
  return copy;
}

void print_note(std::string_view message) {
  const std::string line = fmt::format("interlock: {}\n", printable(message));
  pollfd errors{STDERR_FILENO, POLLOUT, 0};
  // A pipe that is ready takes this much without blocking.
  for (std::size_t start = 0; start < line.size(); start += PIPE_BUF) {
    while (!poll_until({&errors, 1}, steady_now() + std::chrono::milliseconds{200})) {
      if (was_told_to_end()) return;
    }
    std::cerr << std::string_view{line}.substr(start, PIPE_BUF);
  }
}

std::streamsize LineCounter::xsputn(const char* bytes, std::streamsize count) {
  if (const std::int64_t lines = std::count(bytes, bytes + count, '\n')) tell_(lines);
  return target_.sputn(bytes, count);
}

LineCounter::int_type LineCounter::overflow(int_type byte) {
  if (byte == traits_type::eof()) return traits_type::not_eof(byte);
  const char text = traits_type::to_char_type(byte);
  return xsputn(&text, 1) == 1 ? byte : traits_type::eof();
}

}  // namespace interlock::cli
