#include "cells/convergence.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cells/lease_outcomes.hpp"
#include "cells/table.hpp"
#include "cells/value_locks.hpp"
#include "support/time.hpp"

namespace interlock::cells {
namespace {

using Code = Refusal::Code;

constexpr ValueLocks value_locks{"interlock_claims", 1024};
constexpr std::size_t most_records = 2000;
constexpr std::size_t most_bytes = std::size_t{1} << 20;
constexpr std::size_t bytes_beside_a_value = 200;
constexpr int most_tries = 3;

struct Step {
  Claim claim;
  bool creates;
};

class Update {
 public:
  Update(const CellState& cell, const Topology& topology, postgres::Connection& database,
         const DirtyValues& dirty_values)
      : cell_{cell}, topology_{topology}, database_{database}, dirty_values_{dirty_values} {}

  void take_leases() {
    prepare_transaction();
    std::vector<const Bucket*> buckets;
    std::vector<std::string_view> values;
    std::vector<int> types;
    for (const auto& [bucket, dirty] : dirty_values_) {
      buckets.push_back(&bucket);
      values.push_back(bucket.value);
      types.push_back(bucket.type);
    }
    value_locks.take(database_, values);
    begin_in_chunks(plan(holders_of(cell_, database_, buckets)));
    record_conflicts(types, values);
    record_committed(database_, leases_);
  }

  /// Only when the transaction is certain not to commit.
  void give_up() const {
    try {
      for (const std::string& lease : leases_) topology_.roll_back(lease);
    } catch (const Error&) {
      // ignored: recovery rolls them back, and so does the next change to one of their values.
    }
  }

  Converged finish() {
    try {
      for (const std::string& lease : leases_) {
        topology_.commit(lease);
        forget_committed(database_, lease);
      }
    } catch (const Error&) {
      result_.settled = false;
    }
    return std::move(result_);
  }

 private:
  // An older snapshot would hide a rival row, and a commit that a crash can undo would leave the
  // service ahead of the database.
  void prepare_transaction() const {
    const postgres::Result isolation = database_.query(
        "SELECT current_setting('transaction_isolation'), CASE "
        "current_setting('synchronous_commit') "
        "WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END");
    if (isolation[0].view(0) == "read committed") return;
    throw Error{fmt::format("a save that changes claims needs READ COMMITTED, not {}",
                            isolation[0].view(0))};
  }

  /// Finding many conflicts takes many calls, and PostgreSQL ends a transaction that stays idle.
  void keep_transaction_alive() {
    if (steady_now() - last_statement_ < std::chrono::seconds{5}) return;
    database_.script("SELECT");
    last_statement_ = steady_now();
  }

  std::vector<Step> plan(std::map<Bucket, std::vector<Claim>> holders) {
    std::vector<Step> steps;
    for (const auto& [bucket, dirty] : dirty_values_) {
      const bool fits = bucket.value.size() <= most_value_bytes;
      const auto held = holders.find(bucket);
      if (held == holders.end()) {
        if (fits && !dirty.former_holders.empty()) {
          steps.push_back({{bucket, {}, last_holder(bucket, dirty.former_holders)}, false});
        }
      } else if (!fits) {
        note_conflict(bucket, describe(bucket) + " has over 1024 bytes");
      } else {
        if (held->second.size() > 1) note_conflict(bucket, describe_rivals(held->second));
        steps.push_back({std::move(held->second.front()), true});
      }
    }
    return steps;
  }

  /// A destroy names one source, and does nothing unless that is the claim's.
  Source last_holder(const Bucket& bucket, const std::set<Source>& former) const {
    if (former.size() == 1) return *former.begin();
    std::optional<ClaimRecord> record = topology_.find(bucket);
    if (record && settled_own_lease(*record)) record = topology_.find(bucket);
    return record && former.contains(record->claim.source) ? record->claim.source : *former.begin();
  }

  void begin_in_chunks(std::span<const Step> steps) {
    while (!steps.empty()) {
      std::size_t count = 0;
      for (std::size_t bytes = 0;
           count < std::min(steps.size(), most_records) && bytes < most_bytes; ++count) {
        bytes += steps[count].claim.bucket.value.size() + bytes_beside_a_value;
      }
      begin(steps.first(count));
      steps = steps.subspan(count);
    }
  }

  /// A refusal is about all of the steps, so halving them finds the ones that are at fault.
  void begin(std::span<const Step> steps, int tries = 1) {
    keep_transaction_alive();
    Changes changes;
    for (const Step& step : steps) {
      (step.creates ? changes.creates : changes.destroys).push_back(step.claim);
    }
    try {
      leases_.push_back(topology_.begin(changes));
      result_.claimed += std::ssize(changes.creates);
      result_.released += std::ssize(changes.destroys);
    } catch (const Refusal& refusal) {
      if (steps.size() > 1) {
        begin(steps.first(steps.size() / 2));
        begin(steps.subspan(steps.size() / 2));
      } else if (!accept(steps.front(), refusal, tries)) {
        if (tries == most_tries) throw;
        begin(steps, tries + 1);
      }
    }
  }

  /// Returns false if the step is worth another try.
  bool accept(const Step& step, const Refusal& refusal, int tries) {
    const Bucket& bucket = step.claim.bucket;
    const std::optional<ClaimRecord> record = topology_.find(bucket);
    if (record && settled_own_lease(*record)) return false;
    const bool is_foreign = record && record->cell != cell_.options.id;
    if (!step.creates) return is_foreign;
    // Without a foreign claim, the obstacle has either just gone or is in a shared bucket.
    if (refusal.code() != Code::taken || (!is_foreign && tries < most_tries)) return false;
    note_conflict(bucket, refusal.what());
    return true;
  }

  /// This transaction has the value's lock, so the one that took such a lease has ended, or else it
  /// is this one, whose Begin lost its reply.
  bool settled_own_lease(const ClaimRecord& record) const {
    if (record.cell != cell_.options.id || !record.lease) return false;
    settle(cell_, topology_, *record.lease);
    return true;
  }

  void note_conflict(const Bucket& bucket, const std::string& reason) {
    if (dirty_values_.at(bucket).required) throw Taken{reason};
    result_.conflicts.insert_or_assign(bucket, reason);
  }

  void record_conflicts(const std::vector<int>& all_types,
                        const std::vector<std::string_view>& all_values) const {
    std::vector<int> types;
    std::vector<std::string_view> values, reasons;
    for (const auto& [bucket, reason] : result_.conflicts) {
      types.push_back(bucket.type);
      values.push_back(bucket.value);
      reasons.push_back(reason);
    }
    if (types.empty() && database_.query("SELECT FROM interlock_claim_conflicts LIMIT 1").empty()) {
      return;
    }
    database_.query(
        "WITH earlier AS (DELETE FROM interlock_claim_conflicts WHERE bucket_value = ANY ($2) AND "
        "(bucket_type, bucket_value) IN (SELECT * FROM unnest($1::int[], $2::text[])) RETURNING *) "
        "INSERT INTO interlock_claim_conflicts (bucket_type, bucket_value, reason, first_seen) "
        "SELECT bucket_type, bucket_value, found.reason, coalesce(first_seen, now()) FROM "
        "unnest($3::int[], $4::text[], $5::text[]) AS found (bucket_type, bucket_value, reason) "
        "LEFT JOIN earlier USING (bucket_type, bucket_value)",
        all_types, all_values, types, values, reasons);
  }

  const CellState& cell_;
  const Topology& topology_;
  postgres::Connection& database_;
  const DirtyValues& dirty_values_;
  std::vector<std::string> leases_;
  Converged result_;
  SteadyTime last_statement_ = steady_now();
};

}  // namespace

Converged commit_with_claims(const CellState& cell, const Topology& topology,
                             postgres::Connection& database, postgres::Transaction& transaction,
                             const DirtyValues& dirty_values) {
  Update update{cell, topology, database, dirty_values};
  try {
    if (!dirty_values.empty()) update.take_leases();
  } catch (...) {
    update.give_up();
    throw;
  }
  try {
    transaction.commit();
  } catch (const postgres::Refused&) {
    // After any other error it may have committed, and only its outcome can tell.
    update.give_up();
    throw;
  }
  return update.finish();
}

Converged converge(const CellState& cell, const DirtyValues& dirty_values) {
  if (dirty_values.empty()) return {};
  const auto database = cell.pool.take();
  postgres::Transaction transaction{*database};
  // For a few thousand values the planner would read a whole table, which takes ten times as long.
  database->script("SET LOCAL enable_seqscan = off");
  return commit_with_claims(cell, *cell.patient, *database, transaction, dirty_values);
}

std::string describe_rivals(const std::vector<Claim>& holders) {
  const auto row = [&](std::size_t index) {
    const Source& source = holders.at(index).source;
    return fmt::format("{} of source {}", key_text(source), source.type);
  };
  return fmt::format("{} is taken twice in this cell, by the rows {} and {}",
                     describe(holders.front().bucket), row(0), row(1));
}

}  // namespace interlock::cells
