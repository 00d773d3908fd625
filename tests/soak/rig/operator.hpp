#pragma once

#include <optional>

#include "admin/audit.hpp"
#include "soak/application.hpp"
#include "soak/records/evidence.hpp"
#include "support/waiting.hpp"

namespace interlock::soak {

/// Does what people do with the command line: holds classes back, shards a queue, moves the
/// leases and lists jobs.
class Operator {
 public:
  Operator(const Addresses& addresses, std::uint64_t seed);

  /// Resumes every class, and makes no further change.
  void let_go();
  std::int64_t phase_changes() const { return phase_changes_; }

  /// The load's jobs in every set.
  std::vector<Census::Sighting> list_jobs();
  /// Deletes the dead jobs and those that cron has just enqueued, and returns the keys that remain.
  std::vector<std::string> sweep();

 private:
  Duration meddle();
  void resume(Kind kind);

  store::Store store_;
  admin::Author author_{"soak"};
  Random random_;
  int phase_ = 1;
  std::atomic<std::int64_t> phase_changes_ = 0;
  std::optional<Repeater> meddling_;
};

}  // namespace interlock::soak
