#include "clickhouse/sync/sync.hpp"

#include <fmt/format.h>

#include "clickhouse/mirror/mirror.hpp"
#include "clickhouse/sync/event_sync.hpp"
#include "clickhouse/sync/sync_status.hpp"
#include "clickhouse/sync/sync_tables.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

/// Tells a process whose file names no sync that there may be open batches all the same.
constexpr std::string_view has_syncs_key = "interlock:clickhouse:has_syncs";

void require_own_tables(const Options& options, const std::string& name, const SyncOptions& sync) {
  for (const auto& [other_name, other] : options.syncs) {
    if (other_name == name) continue;
    if (!sync.events.empty() && (sync.events == other.events || sync.events == other.mirror)) {
      throw ConfigError{fmt::format("the sync {} would empty {}, which the sync {} reads too", name,
                                    printable(sync.events), other_name)};
    }
    if (sync.table == other.table && !(sync.mirror.empty() && other.mirror.empty())) {
      throw ConfigError{
          fmt::format("the syncs {} and {} write to {}, but a mirror needs a table of its own",
                      name, other_name, printable(sync.table))};
    }
  }
}

}  // namespace

const SyncOptions& sync_named(const Options& options, const std::string& name) {
  if (const auto found = options.syncs.find(name); found != options.syncs.end()) {
    require_own_tables(options, name, found->second);
    return found->second;
  }
  Names known;
  for (const auto& [each, sync] : options.syncs) known.insert(each);
  throw ConfigError{fmt::format("there is no sync {} under clickhouse.syncs{}", in_quotes(name),
                                did_you_mean(name, known))};
}

SyncResult run_sync(Site& site, const std::string& name, int worker, int workers,
                    const StopCheck& should_stop, const Observer& observer) {
  const bool is_mirror = !sync_named(site.options, name).mirror.empty();
  const RunRecord record{site, name, worker, workers};
  site.redis.call(redis::Command{"SET", has_syncs_key, 1});
  try {
    const SyncResult result = is_mirror ? run_mirror(site, name, should_stop, observer)
                                        : EventSync{site, name}.run(worker, workers, should_stop);
    record.succeeded(result.reached_end_of_table);
    return result;
  } catch (const Interrupted&) {
    throw;
  } catch (const Error& cause) {
    record.failed(cause.what());
    throw;
  }
}

bool may_have_syncs(Site& site) {
  return !site.options.syncs.empty() ||
         site.redis.call(redis::Command{"EXISTS", has_syncs_key}).integer != 0;
}

void settle_syncs(Site& site, const Client& client,
                  const std::function<void(const Error&)>& on_refusal) {
  if (!may_have_syncs(site)) return;
  try {
    const auto postgres = site.postgres();
    for (const TableName& table : tables_with_open_batches(*postgres)) {
      install_sync_tables(*postgres);
      try {
        const Destination destination{client, site.topology(), table};
        OpenBatches{*postgres, destination}.send_all();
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

}  // namespace interlock::clickhouse
