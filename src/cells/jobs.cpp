#include "cells/jobs.hpp"

#include <fmt/format.h>

#include "cells/batcher.hpp"
#include "cells/reconciliation.hpp"
#include "cells/table.hpp"
#include "cells/verdicts.hpp"
#include "job/json.hpp"
#include "support/text.hpp"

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

void suspect_destroyed(const CellState& cell, const Claimable& claimable, const RawJson& json,
                       Suspects& suspects) {
  const Entry entry = detail::decode<Entry>(in_payload(json));
  const auto field = [&](const char* name) -> const RawJson& {
    const auto found = entry.find(name);
    if (found == entry.end()) throw ArgumentError{fmt::format("destroy_metadata lacks {}", name)};
    return found->second;
  };
  Bucket bucket{detail::decode<int>(in_payload(field("bucket_type"))),
                key_in(field("bucket_value"))};
  // Nothing here could say whether a row holds a value of another bucket.
  if (bucket.type != claimable.bucket) {
    throw ArgumentError{fmt::format("{} of cell {} claims bucket {}, not {}", claimable.model,
                                    cell.options.id, claimable.bucket, bucket.type)};
  }
  if (claimable.ignore_case) bucket.value = lowercase(bucket.value);
  // The claim was lowered by the database, which knows more letters.
  if (claimable.ignore_case && !is_plain_ascii(bucket.value)) {
    bucket.value = cell.pool.take()->query("SELECT lower($1::text)", bucket.value)[0].text(0);
  }
  if (bucket.value.empty()) return;
  Source source = source_of(claimable, key_in(field("primary_key")));
  source.type = detail::decode<int>(in_payload(field("source_type")));
  suspects[std::move(bucket)].former_holders.insert(std::move(source));
}

Suspects suspects_in(const CellState& cell, const Claimable& claimable,
                     const BulkClaimsWorker::Payload& payload) {
  Suspects suspects;
  std::vector<postgres::Parameter> ids;
  for (const auto& [kind, entries] : payload) {
    if (kind == "create_record_ids") {
      for (const RawJson& id : entries) ids.emplace_back(key_in(id));
    } else if (kind == "destroy_metadata") {
      for (const RawJson& entry : entries) suspect_destroyed(cell, claimable, entry, suspects);
    } else {
      throw ArgumentError{"the payload has the unknown key " + in_quotes(kind)};
    }
  }
  if (ids.empty()) return suspects;
  for (Claim& claim : Table{*cell.pool.take(), claimable}.with_ids(ids)) {
    suspects.try_emplace(std::move(claim.bucket));
  }
  return suspects;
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

void recover(const CellState& cell, const Context& job) {
  if (const std::int64_t settled = recover_leases(cell); settled > 0) {
    job.log(fmt::format("settled {} open leases", settled));
  }
  retry_conflicts(cell);
}

Outcome reconcile_in_steps(const CellState& cell, Context& job) {
  const Reconciled total = reconcile(cell, [&](const Converged& step) {
    log_conflicts(job, step);
    // The position is in the database; this only lets the job make way.
    job.checkpoint(true);
  });
  job.log(fmt::format("reconciled: {} claimed, {} released, {} in conflict", total.claimed,
                      total.released, total.conflicts));
  return Outcome::done();
}

std::vector<Sample> samples(const CellState& cell) {
  return {{"interlock_claim_conflicts",
           "Values that a row holds and cannot claim.",
           {},
           static_cast<double>(count_conflicts(*cell.side_pool.take()))}};
}

}  // namespace

Outcome BulkClaimsWorker::perform(Context& job, const std::string& model,
                                  const std::string& attribute, const Payload& payload) const {
  if (!cell.is_enabled(&job.flags())) return Outcome::snooze(wait_in_an_outage);
  return outlasting_outages(job, [&] {
    const Converged result =
        batcher.submit(suspects_in(cell, cell.claimable(model, attribute), payload)).get();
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
                 recover(*cell, job);
                 return Outcome::done();
               });
  add_periodic("Cells::ReconcileWorker", "cells_reconcile", cell->options.reconcile,
               BulkClaimsWorker::retries, [cell](Context& job) {
                 return outlasting_outages(job, [&] { return reconcile_in_steps(*cell, job); });
               });
  workers.add_metrics(
      [cell] { return cell->options.enabled ? samples(*cell) : std::vector<Sample>{}; });
}

}  // namespace interlock::cells
