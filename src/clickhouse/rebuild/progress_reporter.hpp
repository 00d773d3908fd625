#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <interlock/clickhouse.hpp>

#include "support/waiting.hpp"

namespace interlock::clickhouse::rebuild {

/// While it lives, tells the observer how far the statement whose `query_id` has this prefix has
/// got through its share of the rows.
class ProgressReporter {
 public:
  ProgressReporter(const Client& client, const Observer& observer, std::string_view prefix,
                   std::int64_t done, std::int64_t share, std::int64_t total);

 private:
  std::optional<Repeater> poller_;
};

}  // namespace interlock::clickhouse::rebuild
