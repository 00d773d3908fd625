#include "clickhouse/rebuild/progress_reporter.hpp"

#include <algorithm>

namespace interlock::clickhouse::rebuild {

ProgressReporter::ProgressReporter(const Client& client, const Observer& observer,
                                   std::string_view prefix, std::int64_t done, std::int64_t share,
                                   std::int64_t total) {
  if (!observer.progress) return;
  observer.progress(done, total);
  const Query query{
      "SELECT toInt64(1000 * sum(read_rows) / greatest(sum(total_rows_approx), 1)) FROM "
      "system.processes WHERE startsWith(query_id, {prefix:String}) AND query_id != queryID()",
      {{"prefix", prefix}}};
  poller_.emplace("progress", [=, &observer]() -> Duration {
    try {
      const std::int64_t permille =
          std::min<std::int64_t>(client.select(query)[0].integer(0), 1000);
      if (permille > 0) observer.progress(done + share * permille / 1000, total);
    } catch (const Error&) {
      // ignored: the statement itself will tell.
    }
    return std::chrono::milliseconds{500};
  });
}

}  // namespace interlock::clickhouse::rebuild
