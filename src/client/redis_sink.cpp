#include "client/redis_sink.hpp"

#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include "job/new_job.hpp"
#include "store/push.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::client {

std::vector<Receipt> RedisSink::push(std::span<const Job> jobs) {
  const Time now = wall_now();
  std::vector<job::NewJob> encoded;
  encoded.reserve(jobs.size());
  for (const Job& job : jobs) {
    encoded.push_back(job::encode(job, now));
    const auto retry_queue = job.fields.find("retry_queue");
    if (retry_queue != job.fields.end() && retry_queue->second.text != json_string(job.queue) &&
        store_.database.is_cluster()) {
      throw InvalidJob{fmt::format("cannot enqueue {}: {}", in_quotes(job.class_name),
                                   store::why_no_retry_queue)};
    }
  }
  std::vector<Receipt> receipts = store::push(router_, encoded);
  report_unconfirmed(receipts);
  return receipts;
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
