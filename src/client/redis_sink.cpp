#include "client/redis_sink.hpp"

#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include "job/new_job.hpp"
#include "store/enqueue/push.hpp"
#include "store/placement.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::client {

std::vector<Receipt> RedisSink::push(std::span<const Job> jobs) {
  // Only what is due at some time is worth a round trip for the time.
  const auto timed = std::ranges::find_if(jobs, [](const Job& job) { return job.at.has_value(); });
  const Time time = timed == jobs.end() ? wall_now() : now(timed->queue);
  std::vector<job::NewJob> encoded;
  encoded.reserve(jobs.size());
  for (const Job& job : jobs) {
    encoded.push_back(job::encode(job, time));
    store::require_reachable_retry_queue(store_, job);
  }
  std::vector<Receipt> receipts = store::push(router_, encoded);
  report_unconfirmed(receipts);
  return receipts;
}

Time RedisSink::now(std::string_view queue) {
  try {
    return clock_.current(store_.partition(queue));
  } catch (const OutcomeUnknown& cause) {
    // No job has been sent.
    throw RedisUnavailable{fmt::format("cannot ask Redis the time: {}", cause.what())};
  }
}

void RedisSink::report_unconfirmed(std::span<const Receipt> receipts) {
  const auto first = std::ranges::find(receipts, false, &Receipt::confirmed);
  if (first == receipts.end()) return;
  const std::int64_t jobs = std::ranges::count(receipts, false, &Receipt::confirmed);
  unconfirmed_ += jobs;
  const std::string message = fmt::format(
      "the replicas of Redis at {} did not confirm job {}{}; a failover now may lose {}",
      store_.database.describe(), printable(first->jid),
      jobs > 1 ? fmt::format(" and {} more", jobs - 1) : "", jobs > 1 ? "them" : "it");
  if (on_unconfirmed_) {
    on_unconfirmed_(jobs, message);
  } else {
    std::fputs(fmt::format("interlock: {}\n", message).c_str(), stderr);
  }
}

}  // namespace interlock::client
