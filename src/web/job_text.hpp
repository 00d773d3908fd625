#pragma once

// What the dashboard may show of a job, and search in.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "admin/job_records.hpp"
#include "admin/search.hpp"
#include "job/payload.hpp"
#include "job/visible_fields.hpp"

namespace interlock::web {

using admin::Arguments;

/// Thread-safe.
class JobText {
 public:
  explicit JobText(const Invocation& invocation);

  /// What links and forms call it: its jid, or a digest if it has no usable one.
  std::string id_of(const admin::FoundJob& job) const;
  bool has_id(const admin::FoundJob& job, std::string_view id) const;
  /// A digest, a colon and its id. Only equal copies in one place share it.
  std::string exact_name_of(const admin::FoundJob& job) const;

  /// A deduplication key and some parked queues are named by a plain hash of arguments, so these
  /// two give a digest in its place while arguments are hidden.
  std::string deduplication_key_of(const job::Payload& payload, Arguments arguments) const;
  std::string place_of(const admin::FoundJob& job, Arguments arguments) const;

  /// The JSON of the first thousands of arguments, and no value for one that is hidden.
  std::vector<std::optional<std::string_view>> arguments_of(const job::Payload& payload,
                                                            Arguments arguments) const;
  /// Whether what can be seen of the job holds this lower-case text.
  bool mentions(const admin::FoundJob& job, std::string_view text, Arguments arguments) const;

 private:
  std::string digest_of(std::string_view text) const;

  const Invocation& invocation_;
  /// Or a digest would let a reader test guesses at hidden arguments.
  std::string salt_;
};

}  // namespace interlock::web
