#include <algorithm>

#include <fmt/format.h>

#include "cells/jobs.hpp"
#include "cells/table.hpp"
#include "support/text.hpp"

namespace interlock::cells {
namespace {

/// What is known of a single row's past.
struct History {
  std::vector<Claim> claims;
  bool had_none = false;
};

/// The row of one model, for one of its claims.
using RowClaim = std::pair<const Claimable*, Source>;

/// A query for the arguments of the jobs that carry `entry` for each claiming row of `rows`.
std::string job_arguments(const postgres::Connection& database, const Claimable& claimable,
                          const Table& table, std::string_view rows, std::string_view payload_key,
                          std::string_view entry, std::string_view condition) {
  return fmt::format(
      "SELECT json_build_array({}::text, {}::text, json_build_object('{}', json_agg(entry))) FROM "
      "(SELECT {} AS entry, (row_number() OVER () - 1) / {} AS job FROM {} AS {} WHERE {} AND {}) "
      "AS entries GROUP BY job",
      database.literal(claimable.model), database.literal(claimable.column), payload_key, entry,
      entries_in_a_job, rows, table.alias, table.claims, condition);
}

std::string destroy_jobs(postgres::Connection& database, const Claimable& claimable) {
  const Table table{database, claimable};
  const std::string entry = fmt::format(
      "json_build_object('bucket_type', {}, 'bucket_value', {}, 'subject_type', {}, 'subject_id', "
      "{}, 'source_type', {}, 'primary_key', {})",
      claimable.bucket, table.value, claimable.subject_type, table.subject, claimable.source,
      table.key);
  return job_arguments(database, claimable, table, "interlock_before", "destroy_metadata", entry,
                       fmt::format("octet_length({}) <= {}", table.value, most_value_bytes));
}

std::string create_jobs(postgres::Connection& database, const Claimable& claimable) {
  const Table table{database, claimable};
  return job_arguments(database, claimable, table, "interlock_after", "create_record_ids",
                       table.key, "true");
}

}  // namespace

struct Transaction::Parts {
  Parts(Cell owner, postgres::Connection& connection, std::string_view mode)
      : cell{std::move(owner)},
        database{connection},
        transaction{std::in_place, connection, mode} {}

  const CellState& state() const {
    if (!transaction) throw Error{"the transaction has ended"};
    return state_of(cell);
  }

  History& history_of(const Claimable& claimable, const postgres::Parameter& id) {
    return rows[{&claimable, source_of(claimable, id.c_str() != nullptr ? id.c_str() : "NULL")}];
  }

  std::map<RowClaim, Claim> current_claims() const {
    std::map<const Claimable*, std::vector<postgres::Parameter>> ids;
    for (const auto& [row, history] : rows) ids[row.first].emplace_back(key_text(row.second));
    std::map<RowClaim, Claim> current;
    for (const auto& [claimable, keys] : ids) {
      for (const Claim& claim : Table{database, *claimable}.with_ids(keys)) {
        current.emplace(RowClaim{claimable, claim.source}, claim);
      }
    }
    return current;
  }

  /// While claims are disabled, the changes become jobs, which wait.
  DirtyValues dirty_values() const {
    const std::optional<Flags>& flags = state().options.flags;
    const bool enabled = state().is_enabled(flags ? &*flags : nullptr);
    const std::map<RowClaim, Claim> current = current_claims();
    DirtyValues found;
    std::vector<Job> jobs;
    for (const auto& [row, history] : rows) {
      const auto now = current.find(row);
      const Claim* claim = now != current.end() ? &now->second : nullptr;
      if (!has_changed(history, claim)) continue;
      if (enabled) {
        mark_dirty(history, claim, found);
      } else {
        jobs.push_back(job_for_row(state(), *row.first, row.second, history.claims));
      }
    }
    if (!jobs.empty()) postgres::outbox(database).enqueue_bulk(std::move(jobs));
    return found;
  }

  static bool has_changed(const History& history, const Claim* now) {
    if (now == nullptr) return !history.claims.empty();
    return history.had_none ||
           std::ranges::count(history.claims, *now) < std::ssize(history.claims);
  }

  static void mark_dirty(const History& history, const Claim* now, DirtyValues& found) {
    for (const Claim& claim : history.claims)
      found[claim.bucket].former_holders.insert(claim.source);
    if (now == nullptr) return;
    // A row that keeps its value can be saved even while that value is in conflict.
    const bool is_new = history.had_none || history.claims.front().bucket != now->bucket;
    found[now->bucket].required |= is_new;
  }

  Cell cell;
  postgres::Connection& database;
  std::optional<postgres::Transaction> transaction;
  std::map<RowClaim, History> rows;
};

Transaction::Transaction(Cell cell, postgres::Connection& connection, std::string_view mode)
    : parts_{std::make_unique<Parts>(std::move(cell), connection, mode)} {}

Transaction::~Transaction() = default;

void Transaction::inserted(std::string_view model, const postgres::Parameter& id) {
  for (const Claimable* claimable : parts_->state().claimables_of(model)) {
    parts_->history_of(*claimable, id).had_none = true;
  }
}

void Transaction::changing(std::string_view model, const postgres::Parameter& id) {
  for (const Claimable* claimable : parts_->state().claimables_of(model)) {
    History& history = parts_->history_of(*claimable, id);
    std::vector<Claim> claims = Table{parts_->database, *claimable}.with_ids({id}, true);
    if (claims.empty()) {
      history.had_none = true;
    } else {
      history.claims.push_back(std::move(claims.front()));
    }
  }
}

std::int64_t Transaction::bulk(std::string_view model, Bulk kind, std::string_view sql,
                               std::string_view condition,
                               const std::vector<postgres::Parameter>& values) {
  postgres::Connection& database = parts_->database;
  const std::vector<const Claimable*> claimables = parts_->state().claimables_of(model);
  const Table table{database, *claimables.front()};

  // The line breaks end any comment in the caller's SQL.
  std::string change;
  if (kind == Bulk::insert) {
    // Nothing would capture the values that it replaces.
    if (lowercase(sql).find("do update") != std::string::npos) {
      throw Error{"insert_all cannot update rows; use update_all"};
    }
    change = fmt::format("interlock_after AS ({}\nRETURNING {}.*)", sql, table.alias);
  } else if (kind == Bulk::remove) {
    change = fmt::format("interlock_before AS (DELETE FROM {} WHERE {}\nRETURNING *)", table.name,
                         condition);
  } else {
    change = fmt::format(
        "interlock_before AS (SELECT * FROM {0} WHERE {1}\nFOR UPDATE), interlock_after AS (UPDATE "
        "{0} SET {2}\nWHERE {3} IN (SELECT {3} FROM interlock_before AS {4}) RETURNING *)",
        table.name, condition, sql, table.key, table.alias);
  }

  std::vector<std::string> jobs;
  for (const Claimable* claimable : claimables) {
    if (kind != Bulk::insert) jobs.push_back(destroy_jobs(database, *claimable));
    if (kind != Bulk::remove) jobs.push_back(create_jobs(database, *claimable));
  }
  const std::string statement = fmt::format(
      "WITH {}, interlock_jobs AS (INSERT INTO interlock_outbox (class, queue, options, args) "
      "SELECT '{}', {}, '{{\"retry\":{}}}', args FROM ({}) AS jobs (args)) SELECT count(*) FROM {}",
      change, BulkClaimsWorker::name, database.literal(parts_->state().options.queue),
      BulkClaimsWorker::retries, fmt::join(jobs, " UNION ALL "),
      kind == Bulk::remove ? "interlock_before" : "interlock_after");
  return database.execute(statement, values)[0].integer(0);
}

void Transaction::commit() {
  const CellState& cell = parts_->state();
  try {
    commit_with_claims(cell, *cell.quick, parts_->database, *parts_->transaction,
                       parts_->dirty_values());
  } catch (...) {
    parts_->transaction.reset();
    throw;
  }
  parts_->transaction.reset();
}

}  // namespace interlock::cells
