#pragma once

#include <string>
#include <string_view>

#include "clickhouse/site.hpp"

namespace interlock::clickhouse {

/// What one worker's run leaves in Redis for `status`. Make it when the run begins.
class RunRecord {
 public:
  RunRecord(Site& site, const std::string& sync, int worker, int workers);

  void succeeded(bool has_caught_up) const;
  void failed(std::string_view why) const;
  void erase() const;

 private:
  Site& site_;
  std::string share_;
  Time began_;
};

/// A quick look counts at most one pending event, and gives up on a slow PostgreSQL.
enum class Effort { full, quick };

SyncStatus sync_status(Site& site, const std::string& name, Effort effort = Effort::full);

}  // namespace interlock::clickhouse
