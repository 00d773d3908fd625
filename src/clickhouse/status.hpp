#pragma once

// The parts of a Status, each from as few services as it takes, and their form as tables.

#include <optional>
#include <string>
#include <vector>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

std::vector<Status::Sync> sync_status(Site& site);
std::vector<Status::View> view_status(Site& site);

std::vector<Record> rows_of(const std::vector<Status::Sync>& syncs);
std::vector<Record> rows_of(const std::vector<Status::View>& views);
std::vector<Record> rows_of(const std::vector<Status::Table>& old_tables);

/// For the dashboard and for `doctor`.
std::vector<Panel> panels(Invocation& invocation, const Options& options);
std::vector<Finding> checks(Invocation& invocation, const Options& options);

}  // namespace interlock::clickhouse
