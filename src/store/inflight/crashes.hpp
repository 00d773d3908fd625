#pragma once

// What an owner leaves in Redis so that, should it die, the right jobs are blamed.

#include <optional>
#include <span>
#include <string_view>

#include "store/inflight/owners.hpp"

namespace interlock::store {

/// Each worker slot has one such record, and without a slot the job is the only suspect. No job
/// clears the record.
void record_start(const Partition& partition, std::string_view owner,
                  std::optional<JobPosition> job, std::optional<std::size_t> slot);

struct OwnerState {
  bool operator==(const OwnerState&) const = default;

  std::vector<JobPosition> running{};
  /// It is going to stop, so its end is no job's doing.
  bool orderly = false;
  /// See `Evidence::host`.
  std::string host{};
};
/// Returns false if Redis does not know the owner.
bool record_state(const Partition& partition, std::string_view owner, const OwnerState& state);

/// The owner is dying of a fatal signal, which blames this job or, without one, none here. Its jobs
/// are recovered after `delay`.
void record_crash(const Partition& partition, std::string_view owner,
                  const std::optional<std::pair<JobPosition, job::Crash>>& crash, Duration delay);

/// Takes in a field that one of those has written, and ignores any other.
void read_evidence(std::string_view field, std::string_view value, Evidence& evidence);

/// Ends the heartbeat of an owner that is known to be dead, unless it has beaten within `silence`.
/// Returns whether it has ended.
bool expire_if_silent(const Partition& partition, std::string_view owner, Duration silence);

/// Returns true, and counts afresh, if this is the `most`th job of its class within the window.
bool count_crashed_job(Store& store, std::string_view class_name, std::string_view jid, int most,
                       Duration window);

}  // namespace interlock::store
