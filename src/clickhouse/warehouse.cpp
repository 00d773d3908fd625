#include <fmt/format.h>

#include "clickhouse/migrate/migration_status.hpp"
#include "clickhouse/scratch.hpp"
#include "clickhouse/status.hpp"

namespace interlock::clickhouse {

Warehouse::Warehouse(Options options, std::string_view redis_url, const LeaseOptions& leases)
    : site_{std::make_shared<Site>(std::move(options), redis_url, leases)} {}

Status Warehouse::status() const {
  MigrationReport migrations = migration_report(*site_);
  Status status;
  status.migrations = std::move(migrations.migrations);
  status.pause = migrations.pause;
  status.running_writers = site_->registry.running();
  status.syncs = sync_status(*site_);
  status.views = view_status(*site_);
  status.old_tables = old_tables(site_->clickhouse());
  return status;
}

}  // namespace interlock::clickhouse
