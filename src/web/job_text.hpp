#pragma once

// What the dashboard may show of a job, and search in.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "admin/search.hpp"
#include "cli/job_view.hpp"
#include "job/payload.hpp"

namespace interlock::web {

using cli::Arguments;

/// Thread-safe.
class JobText {
 public:
  explicit JobText(const cli::Configuration& configuration);

  /// What links and forms call it: its jid, or a digest if it has no usable one.
  std::string id_of(const admin::FoundJob& job) const;
  bool has_id(const admin::FoundJob& job, std::string_view id) const;

  /// The JSON of each argument, and no value for one that is hidden.
  std::vector<std::optional<std::string_view>> arguments_of(const job::Payload& payload,
                                                            Arguments arguments) const;
  /// Whether what can be seen of the job holds this lower-case text.
  bool mentions(const admin::FoundJob& job, std::string_view text, Arguments arguments) const;

 private:
  const cli::Configuration& configuration_;
  /// Or the digest would let a reader test guesses at hidden arguments.
  std::string salt_;
};

/// The lines of Sidekiq's `error_backtrace`; none if it is missing or cannot be read.
std::vector<std::string> backtrace_of(const job::Payload& payload);

}  // namespace interlock::web
