#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <interlock/postgres.hpp>

#include "cells/claim.hpp"

namespace interlock::cells {

/// Sets of bucket types. Within a set, one cell owns a value whichever bucket it is in.
using SharedBuckets = std::vector<std::vector<int>>;

/// The Topology Service's tables and the rules of its leases. Thread-safe, and any number of these
/// can share a database. Calls throw Refusal, or PostgreSQL's errors.
class ClaimStore {
 public:
  ClaimStore(std::string database_url, SharedBuckets shared);

  void install() const;

  std::optional<ClaimRecord> find(const Bucket& bucket) const;
  /// The cell that has the value, even if only under a lease.
  std::optional<std::int64_t> owner(const Bucket& bucket) const;
  RecordPage records(std::int64_t cell, const RecordQuery& query) const;

  /// All or nothing. Returns the lease.
  std::string begin(std::int64_t cell, Changes changes) const;
  /// These do nothing for a lease that has ended.
  void commit(std::int64_t cell, const std::string& lease) const;
  void roll_back(std::int64_t cell, const std::string& lease) const;
  LeasePage leases(std::int64_t cell, const std::optional<std::string>& page, int limit) const;

  struct Backlog {
    std::int64_t leases = 0;
    Duration oldest{};
  };
  Backlog open_leases() const;

 private:
  void end_lease(std::int64_t cell, const std::string& lease, const std::string& sql) const;

  // Lookups have connections of their own, so that routing never waits behind updates.
  postgres::Pool readers_;
  postgres::Pool writers_;
  SharedBuckets shared_;
};

/// As the service stores it. Throws Refusal if it cannot be claimed.
Bucket normalised(Bucket bucket);

}  // namespace interlock::cells
