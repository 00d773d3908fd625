#include "clickhouse/sync/sync.hpp"

#include <fmt/format.h>

#include "clickhouse/sync/batches.hpp"
#include "clickhouse/sync/events.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

/// Tells a process whose file names no sync that there may be open batches all the same.
constexpr std::string_view has_syncs_key = "interlock:clickhouse:has_syncs";

/// For each worker of each sync, when its last run to reach the end of the events began.
constexpr std::string_view caught_up_key = "interlock:clickhouse:caught_up";

std::string share_of(const std::string& sync, int worker, int workers) {
  return fmt::format("{}:{}/{}", sync, worker, workers);
}

std::optional<Duration> time_since_caught_up(Site& site, const std::string& sync) {
  const int workers = sync_named(site.options, sync).workers;
  redis::Command read{"HMGET", caught_up_key};
  for (int worker = 0; worker < workers; ++worker) read.add(share_of(sync, worker, workers));
  Duration longest{};
  for (const redis::Reply& began : site.redis.call(read).elements) {
    if (began.is_nil()) return std::nullopt;
    longest = std::max(longest, wall_now() - from_epoch_seconds(began.number()));
  }
  return longest;
}

/// Everything that one run works with. No migration can change it while the run is registered.
struct Run {
  Run(Site& site, const std::string& name, int worker, int workers)
      : options{sync_named(site.options, name)},
        postgres{site.postgres()},
        destination{site.clickhouse(), TableName::parse(options.table)},
        events{*postgres, options, worker, workers},
        fitting{site.clickhouse(), destination, events.columns()},
        freezer{*postgres, name, destination.table(), fitting} {
    install_sync_tables(*postgres);
    site.redis.call(redis::Command{"SET", has_syncs_key, 1});
    send_open_batches(*postgres, destination);
  }

  /// Freezes and sends the rows that `fill` adds. Returns false if that does.
  bool move(const std::function<bool()>& fill) {
    SyncTransaction transaction{*postgres};
    if (!fill()) return false;
    total += freezer.finish();
    transaction.commit();
    send_open_batches(*postgres, destination);
    return true;
  }

  const SyncOptions& options;
  std::shared_ptr<postgres::Connection> postgres;
  Destination destination;
  Events events;
  Fitting fitting;
  Freezer freezer;
  SyncResult total;
};

}  // namespace

const SyncOptions& sync_named(const Options& options, const std::string& name) {
  if (const auto found = options.syncs.find(name); found != options.syncs.end())
    return found->second;
  Names known;
  for (const auto& [each, sync] : options.syncs) known.insert(each);
  throw ConfigError{fmt::format("there is no sync {} under clickhouse.syncs{}", in_quotes(name),
                                did_you_mean(name, known))};
}

SyncResult run_sync(Site& site, const std::string& name, int worker, int workers,
                    const std::function<bool(std::int64_t rows)>& should_stop) {
  const Time began = wall_now();
  Run run{site, name, worker, workers};
  const auto add = [&](std::string_view copied) { run.freezer.add(copied); };
  for (std::int64_t told = 0; run.move([&] { return run.events.take(add); });) {
    const std::int64_t rows = run.total.records_inserted + run.total.records_rejected;
    if (should_stop(rows - std::exchange(told, rows))) return run.total;
  }
  site.redis.call(
      redis::Command{"HSET", caught_up_key, share_of(name, worker, workers), epoch_seconds(began)});
  run.total.reached_end_of_table = true;
  return run.total;
}

SyncResult retry_rejected_rows(Site& site, const std::string& name) {
  Run run{site, name, 0, 1};
  // A row that is refused again gets a later id.
  const std::int64_t last =
      run.postgres->query("SELECT coalesce(max(id), 0) FROM interlock_clickhouse_rejects")[0]
          .integer(0);
  const auto take_some = [&] {
    const postgres::Result rows = run.postgres->query(
        "DELETE FROM interlock_clickhouse_rejects WHERE id IN (SELECT id FROM "
        "interlock_clickhouse_rejects WHERE sync = $1 AND columns = $2 AND id <= $3 ORDER BY id "
        "LIMIT 5000) RETURNING line",
        name, run.fitting.columns(), last);
    for (const postgres::Row row : rows) run.freezer.add(row.view(0));
    return !rows.empty();
  };
  while (run.move(take_some)) {
  }
  // Those with other columns than the query returns now stay where they are.
  run.total.records_rejected = sync_status(site, name).rejected_rows;
  run.total.reached_end_of_table = true;
  return run.total;
}

void settle_syncs(Site& site, const Client& client,
                  const std::function<void(const Error&)>& on_refusal) {
  if (site.options.syncs.empty() &&
      site.redis.call(redis::Command{"EXISTS", has_syncs_key}).integer == 0) {
    return;
  }
  try {
    const auto postgres = site.postgres();
    for (const TableName& table : tables_with_open_batches(*postgres)) {
      try {
        send_open_batches(*postgres, Destination{client, table});
      } catch (const BatchRefused& refusal) {
        if (!on_refusal) throw;
        on_refusal(refusal);
      }
    }
  } catch (const Interrupted&) {
    throw;
  } catch (const Error& cause) {
    throw Error{fmt::format("the syncs' open batches could not be sent first: {}", cause.what())};
  }
}

Status::Sync sync_status(Site& site, const std::string& name) {
  Status::Sync status{name};
  try {
    const auto postgres = site.postgres();
    status.pending_events = count_pending_events(*postgres, sync_named(site.options, name));
    if (has_sync_tables(*postgres)) {
      const postgres::Result counts = postgres->query(
          "SELECT (SELECT count(*) FROM interlock_clickhouse_batches WHERE sync = $1), count(*), "
          "(SELECT error FROM interlock_clickhouse_rejects WHERE sync = $1 ORDER BY id DESC LIMIT "
          "1) "
          "FROM interlock_clickhouse_rejects WHERE sync = $1",
          name);
      status.open_batches = counts[0].integer(0);
      status.rejected_rows = counts[0].integer(1);
      if (!counts[0].is_null(2)) status.problem = counts[0].text(2);
    }
    const bool is_behind = status.pending_events + status.open_batches > 0;
    status.lag = is_behind ? time_since_caught_up(site, name) : Duration::zero();
  } catch (const Error& cause) {
    status.problem = cause.what();
  }
  return status;
}

}  // namespace interlock::clickhouse
