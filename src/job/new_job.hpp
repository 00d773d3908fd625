#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <interlock/job.hpp>

#include "job/deduplication.hpp"

namespace interlock::job {

/// A job that is checked, encoded and ready for Redis.
struct NewJob {
  bool takes_key() const { return key && !takes_key_later; }

  std::string payload;
  /// These two are views of the Job.
  std::string_view jid;
  std::string_view queue;
  /// Set if it is due later.
  std::optional<Time> at;
  /// Set if it is deduplicated.
  std::optional<DeduplicationKey> key;
  /// Whether it competes for that key only when it falls due.
  bool takes_key_later = false;
};

/// Throws InvalidJob, naming the class and the cause.
NewJob encode(const Job& job, Time now);

inline constexpr std::size_t jid_bytes = 12;
std::string new_jid();

}  // namespace interlock::job
