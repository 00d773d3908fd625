#include "clickhouse/sync.hpp"

#include <fmt/format.h>

#include "clickhouse/batches.hpp"
#include "clickhouse/events.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

/// Tells a process whose file names no sync that there may be open batches all the same.
constexpr std::string_view has_syncs_key = "interlock:clickhouse:has_syncs";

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
                    const std::function<bool()>& should_stop) {
  Run run{site, name, worker, workers};
  const auto add = [&](std::string_view copied) { run.freezer.add(copied); };
  while (run.move([&] { return run.events.take(add); })) {
    if (should_stop()) return run.total;
  }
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
    if (!has_sync_tables(*postgres)) return status;
    const postgres::Result counts = postgres->query(
        "SELECT (SELECT count(*) FROM interlock_clickhouse_batches WHERE sync = $1), count(*), "
        "(SELECT error FROM interlock_clickhouse_rejects WHERE sync = $1 ORDER BY id DESC LIMIT 1) "
        "FROM interlock_clickhouse_rejects WHERE sync = $1",
        name);
    status.open_batches = counts[0].integer(0);
    status.rejected_rows = counts[0].integer(1);
    if (!counts[0].is_null(2)) status.problem = counts[0].text(2);
  } catch (const Error& cause) {
    status.problem = cause.what();
  }
  return status;
}

}  // namespace interlock::clickhouse
