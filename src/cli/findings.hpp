#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include <interlock/cli.hpp>

namespace interlock::cli {

/// For a message: `a, b, c, d, e and 7 more`.
std::string first_few(const std::vector<std::string>& things);

/// Gathers what checks find. Thread-safe, so that a check that hangs hides nothing before it.
class Findings {
 public:
  void add(Finding finding);
  void ok(std::string subject, std::string text);
  void warn(std::string subject, std::string text, std::string remedy);
  void fail(std::string subject, std::string text, std::string remedy);

  /// What `check` throws becomes a failure with this remedy. Returns whether it ran to its end.
  bool attempt(std::string subject, std::string remedy, const std::function<void()>& check);

  std::vector<Finding> all() const;

 private:
  mutable std::mutex mutex_;
  std::vector<Finding> findings_;
};

}  // namespace interlock::cli
