#include "cells/jobs.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cells/batcher.hpp"
#include "cells/lease_outcomes.hpp"
#include "cells/reconciliation.hpp"
#include "cells/table.hpp"
#include "job/json.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::cells {
namespace {

using namespace std::chrono_literals;
using Entry = std::map<std::string, RawJson>;

constexpr const char* disabled_strategy = "cells_claims_disabled";
constexpr Duration wait_in_an_outage = 5s;

detail::Argument in_payload(const RawJson& json) {
  return {json.text, 2};
}

/// A key may be a number or a string.
std::string key_in(const RawJson& json) {
  return job::json_type(json.text) == "string" ? in_payload(json).string() : json.text;
}

/// A claim that `destroy_metadata` names. Its value is empty if there was nothing to claim.
Claim destroyed_claim(const CellState& cell, const Claimable& claimable, const RawJson& json) {
  const Entry entry = detail::decode<Entry>(in_payload(json));
  const auto field = [&](const char* name) -> const RawJson& {
    const auto found = entry.find(name);
    if (found == entry.end()) throw ArgumentError{fmt::format("destroy_metadata lacks {}", name)};
    return found->second;
  };
  // With any other number, the destroy would miss the claim and leave it for ever.
  const auto require = [&](const char* name, int declared) {
    const std::string given = key_in(field(name));
    if (given == std::to_string(declared)) return;
    // Logs show numbers, and hide the rest of a payload.
    const std::string shown = parse_number<int>(given) ? in_quotes(given) : "[FILTERED]";
    throw ArgumentError{fmt::format("destroy_metadata has the {} {}, and {}.{} of cell {} has {}",
                                    name, shown, claimable.model, claimable.column, cell.options.id,
                                    declared)};
  };
  require("bucket_type", claimable.bucket);
  require("source_type", claimable.source);
  const RawJson& value = field("bucket_value");
  const std::string_view type = job::json_type(value.text);
  if (type != "string" && type != "integer" && type != "float") {
    throw ArgumentError{fmt::format(
        "destroy_metadata has a bucket_value that is neither text nor a number, but JSON's {}",
        type)};
  }
  Bucket bucket{claimable.bucket, key_in(value)};
  if (claimable.ignore_case) bucket.value = lowercase(bucket.value);
  // The claim was lowered by the database, which knows more letters.
  if (claimable.ignore_case && !is_plain_ascii(bucket.value)) {
    bucket.value = cell.pool.take()->query("SELECT lower($1::text)", bucket.value)[0].text(0);
  }
  return {std::move(bucket), {}, source_of(claimable, key_in(field("primary_key")))};
}

/// The row that the service has this claim for, if that is not the one that the job names.
std::optional<Source> other_holder(const CellState& cell, const Claim& named) {
  if (named.bucket.value.size() > most_value_bytes) return std::nullopt;
  const std::optional<ClaimRecord> record = cell.patient->find(named.bucket);
  if (!record || record->cell != cell.options.id) return std::nullopt;
  const Source& source = record->claim.source;
  const auto is_its_table = [&](const Claimable& each) {
    return each.bucket == named.bucket.type && each.source == source.type;
  };
  if (source == named.source || std::ranges::none_of(cell.options.claims, is_its_table)) {
    return std::nullopt;
  }
  return source;
}

/// A destroy with the wrong primary key does nothing, and a late job looks just like one. If no row
/// holds the value, its claim has to go either way. A lookup costs as much as many destroys, and a
/// program that gets keys wrong gets all of them wrong, so a long list is judged by its ends.
void mark_destroyed(const CellState& cell, const std::vector<Claim>& claims,
                    DirtyValues& dirty_values) {
  constexpr std::size_t short_list = 10;
  const bool looks_up = claims.size() <= short_list || other_holder(cell, claims.front()) ||
                        other_holder(cell, claims.back());
  for (const Claim& claim : claims) {
    std::set<Source>& holders = dirty_values[claim.bucket].former_holders;
    holders.insert(claim.source);
    if (const auto other = looks_up ? other_holder(cell, claim) : std::nullopt) {
      holders.insert(*other);
    }
  }
}

DirtyValues dirty_values_in(const CellState& cell, const Claimable& claimable,
                            const BulkClaimsWorker::Payload& payload) {
  DirtyValues dirty_values;
  std::vector<postgres::Parameter> ids;
  for (const auto& [kind, entries] : payload) {
    if (kind == "create_record_ids") {
      // Checked here, because PostgreSQL would quote a bad one.
      for (const RawJson& id : entries)
        ids.emplace_back(key_text(source_of(claimable, key_in(id))));
    } else if (kind == "destroy_metadata") {
      std::vector<Claim> claims;
      for (const RawJson& entry : entries) {
        Claim claim = destroyed_claim(cell, claimable, entry);
        if (!claim.bucket.value.empty()) claims.push_back(std::move(claim));
      }
      mark_destroyed(cell, claims, dirty_values);
    } else {
      throw ArgumentError{"the payload has the unknown key " + in_quotes(kind)};
    }
  }
  if (ids.empty()) return dirty_values;
  for (Claim& claim : Table{*cell.pool.take(), claimable}.with_ids(ids)) {
    dirty_values.try_emplace(std::move(claim.bucket));
  }
  return dirty_values;
}

void log_conflicts(const Context& job, const Converged& result) {
  for (const auto& [bucket, reason] : result.conflicts) {
    job.log("a claim is in conflict: " + reason, LogLevel::warn);
  }
}

/// An outage of any length spends no retry.
template <class Work>
Outcome outlasting_outages(const Context& job, Work work) {
  try {
    return work();
  } catch (const Unreachable& cause) {
    job.log(cause.what(), LogLevel::warn);
  } catch (const postgres::Unavailable& cause) {
    job.log(cause.what(), LogLevel::warn);
  } catch (const postgres::Refused& cause) {
    // A lock that was not free in time, or a database that is read-only during a failover.
    if (cause.sqlstate() != "55P03" && cause.sqlstate() != "25006") throw;
    job.log(cause.what(), LogLevel::warn);
  }
  return Outcome::snooze(wait_in_an_outage);
}

/// Nobody is there to confirm a large release, and a retry would only find it again.
template <class Work>
Outcome guarded(const CellState& cell, Context& job, Work work) {
  ReleaseGuard guard{cell};
  guard.after_page = [&] {
    if (job.stop_requested()) job.checkpoint(true);
  };
  try {
    return work(guard);
  } catch (const ReleaseStopped& cause) {
    job.log(cause.what(), LogLevel::error);
    return Outcome::discard("it would release a large share of the claims");
  }
}

Outcome recover(const CellState& cell, ReleaseGuard& guard, const Context& job) {
  if (const std::int64_t settled = recover_leases(cell, guard); settled > 0) {
    job.log(fmt::format("settled {} open leases", settled));
  }
  retry_conflicts(cell);
  return Outcome::done();
}

Outcome reconcile_in_steps(const CellState& cell, ReleaseGuard& guard, Context& job) {
  // Each run begins the guard's comparison anew, so it repairs for at least as long as that took.
  const SteadyTime start = steady_now();
  SteadyTime may_yield = start;
  guard.after_page = [&, check_stop = guard.after_page] {
    check_stop();
    may_yield = steady_now() + (steady_now() - start);
  };
  const Reconciled total = reconcile(cell, guard, [&](const Converged& step) {
    log_conflicts(job, step);
    // The position is in the database; this only lets the job make way.
    if (steady_now() >= may_yield || job.stop_requested()) job.checkpoint(true);
  });
  job.log(fmt::format("reconciled: {} claimed, {} released, {} in conflict", total.claimed,
                      total.released, total.conflicts));
  return Outcome::done();
}

std::vector<Sample> samples(const CellState& cell) {
  const auto database = cell.side_pool.take();
  return {{"interlock_claim_conflicts",
           "Values that a row holds and cannot claim.",
           {},
           static_cast<double>(count_conflicts(*database))},
          {"interlock_claim_reconciliation_stopped",
           "Whether a large release of claims waits for an operator to confirm it.",
           {},
           stopped_release(*database) ? 1.0 : 0.0}};
}

}  // namespace

Outcome BulkClaimsWorker::perform(Context& job, const std::string& model,
                                  const std::string& attribute, const Payload& payload) const {
  if (!cell.is_enabled(&job.flags())) return Outcome::snooze(wait_in_an_outage);
  return outlasting_outages(job, [&] {
    const Converged result =
        batcher.submit(dirty_values_in(cell, cell.claimable(model, attribute), payload)).get();
    log_conflicts(job, result);
    return result.settled ? Outcome::done() : Outcome::snooze(wait_in_an_outage);
  });
}

Job job_for_row(const CellState& cell, const Claimable& claimable, const Source& row,
                const std::vector<Claim>& former) {
  const RawJson key{claimable.key == Claimable::Key::uuid ? json_string(key_text(row))
                                                          : key_text(row)};
  BulkClaimsWorker::Payload payload{{"create_record_ids", {key}}};
  for (const Claim& claim : former) {
    if (claim.bucket.value.size() > most_value_bytes) continue;
    payload["destroy_metadata"].push_back({fmt::format(
        R"({{"bucket_type":{},"bucket_value":{},"subject_type":{},"subject_id":{},"source_type":{},"primary_key":{}}})",
        claim.bucket.type, json_string(claim.bucket.value), claim.subject.type, claim.subject.id,
        claim.source.type, key.text)});
  }
  Job job = make_job(BulkClaimsWorker::name, claimable.model, claimable.column, payload);
  return job.apply({.queue = cell.options.queue, .retry = BulkClaimsWorker::retries});
}

void Cell::add_to(Workers& workers) const {
  const std::shared_ptr<const CellState> cell = state_;
  const std::string& queue = cell->options.queue;
  workers.add_pause_strategy(disabled_strategy,
                             [cell](const Flags& flags) { return !cell->is_enabled(&flags); });
  workers.add({std::string{BulkClaimsWorker::name},
               {.queue = queue,
                .retry = BulkClaimsWorker::retries,
                .pause_strategy = disabled_strategy,
                .loggable_arguments = {0, 1}},
               [cell, batcher = std::make_shared<Batcher>(*cell)](Context& job) {
                 return detail::SignatureOf<BulkClaimsWorker>::perform(
                     [&] { return BulkClaimsWorker{*cell, *batcher}; }, job);
               }});

  const auto add_periodic = [&](const std::string& name, const std::string& entry,
                                const std::optional<std::string>& cron, Retry retry,
                                const std::function<Outcome(Context&)>& work) {
    const WorkerOptions options{.queue = queue, .retry = retry, .idempotent = true};
    workers.add({name, options, [cell, work](Context& job) {
                   return cell->is_enabled(&job.flags()) ? work(job) : Outcome::done();
                 }});
    if (cron) workers.add_cron({entry, *cron, make_job(name).apply(options)});
  };
  add_periodic("Cells::LeaseRecoveryWorker", "cells_lease_recovery", "* * * * *", false,
               [cell](Context& job) {
                 return guarded(*cell, job,
                                [&](ReleaseGuard& guard) { return recover(*cell, guard, job); });
               });
  add_periodic("Cells::ReconcileWorker", "cells_reconcile", cell->options.reconcile,
               BulkClaimsWorker::retries, [cell](Context& job) {
                 return guarded(*cell, job, [&](ReleaseGuard& guard) {
                   return outlasting_outages(job,
                                             [&] { return reconcile_in_steps(*cell, guard, job); });
                 });
               });
  workers.add_metrics(
      [cell] { return cell->options.enabled ? samples(*cell) : std::vector<Sample>{}; });
}

}  // namespace interlock::cells
