#include "clickhouse/sync/sync_status.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "clickhouse/mirror/mirror.hpp"
#include "clickhouse/status.hpp"
#include "clickhouse/sync/batches.hpp"
#include "clickhouse/sync/event_table.hpp"
#include "clickhouse/sync/rejects.hpp"
#include "clickhouse/sync/sync_tables.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse {
namespace {

/// For each worker of each sync, when its last run to reach the end of the events began.
constexpr std::string_view caught_up_key = "interlock:clickhouse:caught_up";
/// For each of those, why its last run failed.
constexpr std::string_view failures_key = "interlock:clickhouse:sync_failures";

std::string share_of(const std::string& sync, int worker, int workers) {
  return fmt::format("{}:{}/{}", sync, worker, workers);
}

std::vector<redis::Reply> read_shares(Site& site, std::string_view key, const std::string& sync) {
  const int workers = workers_of(sync_named(site.options, sync));
  redis::Command read{"HMGET", key};
  for (int worker = 0; worker < workers; ++worker) read.add(share_of(sync, worker, workers));
  return site.redis.call(read).elements;
}

std::optional<Duration> time_since_caught_up(Site& site, const std::string& sync) {
  Duration longest{};
  for (const redis::Reply& began : read_shares(site, caught_up_key, sync)) {
    if (began.is_nil()) return std::nullopt;
    longest = std::max(longest, wall_now() - from_epoch_seconds(began.number()));
  }
  return longest;
}

void read_backlog(const Site& site, SyncStatus& status, Effort effort) {
  const SyncOptions& options = sync_named(site.options, status.name);
  const auto postgres = site.postgres();
  const postgres::Transaction reading{*postgres, "READ ONLY"};
  if (effort == Effort::quick) postgres->script("SET LOCAL statement_timeout = '2s'");
  if (has_sync_tables(*postgres)) {
    const Rejects rejects{*postgres, status.name};
    status.open_batches = count_open_batches(*postgres, status.name);
    status.rejected_rows = rejects.count();
    status.problem = rejects.last_reason();
  }
  const auto most = effort == Effort::quick ? std::optional<std::int64_t>{1} : std::nullopt;
  if (options.mirror.empty()) {
    status.pending_events = count_events(*postgres, postgres->identifier(options.events), most);
  } else {
    const MirrorBacklog backlog = mirror_backlog(*postgres, status.name, options);
    status.rows_to_copy = backlog.rows_to_copy;
    status.pending_events = count_events(*postgres, backlog.events_table, most);
  }
}

}  // namespace

RunRecord::RunRecord(Site& site, const std::string& sync, int worker, int workers)
    : site_{site}, share_{share_of(sync, worker, workers)}, began_{wall_now()} {}

void RunRecord::succeeded(bool has_caught_up) const {
  site_.redis.call(redis::Command{"HDEL", failures_key, share_});
  if (!has_caught_up) return;
  site_.redis.call(redis::Command{"HSET", caught_up_key, share_, epoch_seconds(began_)});
}

void RunRecord::failed(std::string_view why) const {
  site_.redis.call(redis::Command{"HSET", failures_key, share_, why});
}

void RunRecord::erase() const {
  for (const std::string_view key : {caught_up_key, failures_key}) {
    site_.redis.call(redis::Command{"HDEL", key, share_});
  }
}

SyncStatus sync_status(Site& site, const std::string& name, Effort effort) {
  SyncStatus status{name};
  try {
    read_backlog(site, status, effort);
    const bool is_behind = status.pending_events + status.open_batches > 0 || status.rows_to_copy;
    status.lag = is_behind ? time_since_caught_up(site, name) : Duration::zero();
    for (const redis::Reply& failure : read_shares(site, failures_key, name)) {
      if (failure.is_nil()) continue;
      status.problem = "its last run failed: " + failure.text;
      status.is_failing = true;
    }
  } catch (const Error& cause) {
    status.problem = cause.what();
    status.is_failing = true;
  }
  return status;
}

std::vector<Status::Sync> sync_status(Site& site) {
  std::vector<Status::Sync> syncs;
  syncs.reserve(site.options.syncs.size());
  for (const auto& [name, sync] : site.options.syncs) syncs.push_back(sync_status(site, name));
  return syncs;
}

std::vector<Record> rows_of(const std::vector<Status::Sync>& syncs) {
  std::vector<Record> rows;
  rows.reserve(syncs.size());
  for (const Status::Sync& each : syncs) {
    rows.push_back({{"sync", each.name},
                    {"pending_events", each.pending_events},
                    {"open_batches", each.open_batches},
                    {"rejected_rows", each.rejected_rows},
                    {"problem", each.problem},
                    {"lag_s", each.lag},
                    {"rows_to_copy", each.rows_to_copy}});
  }
  return rows;
}

}  // namespace interlock::clickhouse
