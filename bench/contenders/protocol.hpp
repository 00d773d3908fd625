#pragma once

// What the C++ contenders share. bench/README.md describes the protocol.

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace bench {

inline std::int64_t now_microseconds() {
  using namespace std::chrono;
  return duration_cast<microseconds>(steady_clock::now().time_since_epoch()).count();
}

inline std::string environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr) throw std::runtime_error{name + " is not set"};
  return value;
}

inline std::string redis_url() {
  return environment("REDIS_URL");
}

/// The `name=value` words of the command line.
class Settings {
 public:
  explicit Settings(std::span<char*> words) {
    for (const std::string_view word : words) {
      const auto equals = word.find('=');
      values_.emplace(word.substr(0, equals), word.substr(equals + 1));
    }
  }

  bool has(const std::string& name) const { return values_.contains(name); }
  const std::string& text(const std::string& name) const {
    if (!has(name)) throw std::runtime_error{"missing setting: " + name};
    return values_.at(name);
  }
  std::int64_t number(const std::string& name) const { return std::stoll(text(name)); }
  std::int64_t number_or_zero(const std::string& name) const {
    return has(name) ? number(name) : 0;
  }

 private:
  std::map<std::string, std::string> values_;
};

/// The file that the driver reads. Thread-safe, and a line is in it when `report` returns.
class Events {
 public:
  explicit Events(const std::string& path) : file_{std::fopen(path.c_str(), "ae"), std::fclose} {
    if (!file_) throw std::runtime_error{"cannot open " + path};
  }

  void report(const char* event, std::int64_t number) const {
    std::fprintf(file_.get(), "%s %jd %jd\n", event, std::intmax_t{number},
                 std::intmax_t{now_microseconds()});
    std::fflush(file_.get());
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace bench
