#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <interlock/job.hpp>

#include "job/payload.hpp"

namespace interlock::job {

/// What equal jobs compete for. It travels in the payload, so that whoever ends a job can free
/// it without knowing the worker.
struct DeduplicationKey {
  /// `compact_args` has no spaces. Neither spelling nor the order of members tells jobs apart.
  static DeduplicationKey for_job(const Job& job, std::string_view compact_args);
  /// No value if the job is not deduplicated.
  static std::optional<DeduplicationKey> of(const Payload& payload);

  void append_fields(std::string& payload) const;

  /// The queue, a colon, and the SHA-256 of the class and the arguments.
  std::string name;
  /// The job that holds the key or wants to.
  std::string jid;
  Deduplication::Strategy strategy;
  Duration ttl;
  /// The name that the arguments give just as they were written, if that is another one. Jobs
  /// from an earlier release hold such keys, and still turn this job away.
  std::string unsorted_name{};
};

std::string_view to_string(Deduplication::Strategy strategy);
std::optional<Deduplication::Strategy> deduplication_strategy(std::string_view name);

}  // namespace interlock::job
