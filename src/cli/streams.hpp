#pragma once

#include <cstdint>
#include <fstream>
#include <functional>
#include <streambuf>
#include <string>
#include <string_view>

namespace interlock::cli {

/// A file, or for `-` standard input, that can be read twice. Throws ConfigError.
std::ifstream open_rereadable(const std::string& name);

/// Writes "interlock: MESSAGE" to standard error. It waits for a slow reader, but not once the
/// process has been told to end.
void print_note(std::string_view message);

/// Passes output on, and tells how many lines each write held.
class LineCounter : public std::streambuf {
 public:
  LineCounter(std::streambuf& target, std::function<void(std::int64_t)> tell)
      : target_{target}, tell_{std::move(tell)} {}

 private:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override;
  int_type overflow(int_type byte) override;
  int sync() override { return target_.pubsync(); }

  std::streambuf& target_;
  std::function<void(std::int64_t)> tell_;
};

}  // namespace interlock::cli
