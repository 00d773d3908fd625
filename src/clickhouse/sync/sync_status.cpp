#include "clickhouse/status.hpp"
#include "clickhouse/sync/sync.hpp"

namespace interlock::clickhouse {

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
                    {"lag_s", each.lag}});
  }
  return rows;
}

}  // namespace interlock::clickhouse
