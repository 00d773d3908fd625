#include <algorithm>
#include <cstdio>

#include <fmt/format.h>

#include <interlock/client.hpp>

#include "client/redis_sink.hpp"
#include "job/new_job.hpp"
#include "store/push.hpp"
#include "support/random.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock {
namespace client {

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

std::vector<bool> prepare(std::span<Job> jobs, std::span<const ClientMiddleware> middleware) {
  // One call to the kernel serves every id.
  constexpr std::size_t correlation_bytes = 16;
  const std::string random = random_hex(correlation_bytes + job::jid_bytes * jobs.size());
  std::string_view unused = random;
  const auto take = [&](std::size_t bytes) {
    return std::exchange(unused, unused.substr(2 * bytes)).substr(0, 2 * bytes);
  };
  const job::Payload* parent = job::running_on_this_thread();
  const std::string_view inherited = parent != nullptr ? parent->correlation_id() : "";
  const std::string_view correlation_id = inherited.empty() ? take(correlation_bytes) : inherited;

  std::vector<bool> passed;
  passed.reserve(jobs.size());
  for (Job& job : jobs) {
    if (job.jid.empty()) job.jid = take(job::jid_bytes);
    if (job.correlation_id.empty()) job.correlation_id = correlation_id;
    passed.push_back(std::ranges::all_of(middleware, [&](const auto& each) { return each(job); }));
  }
  return passed;
}

}  // namespace client

Client::Client(std::string_view redis_url, std::vector<ClientMiddleware> middleware)
    : Client{std::make_shared<client::RedisSink>(redis_url), std::move(middleware)} {}

Client::Client(std::shared_ptr<JobSink> sink, std::vector<ClientMiddleware> middleware)
    : sink_{std::move(sink)}, middleware_{std::move(middleware)} {}

Receipt Client::enqueue(Job job) const {
  if (!client::prepare({&job, 1}, middleware_).front()) {
    return {std::move(job.jid), Receipt::Status::held_back};
  }
  return std::move(sink_->push({&job, 1}).front());
}

Receipt Client::enqueue_in(Duration delay, Job job) const {
  return enqueue_at(wall_now() + from_seconds(to_seconds(delay)), std::move(job));
}

Receipt Client::enqueue_at(Time time, Job job) const {
  job.at = time;
  return enqueue(std::move(job));
}

std::vector<Receipt> Client::enqueue_bulk(std::vector<Job> jobs) const {
  const std::vector<bool> passed = client::prepare(jobs, middleware_);
  if (std::ranges::find(passed, false) == passed.end()) return sink_->push(jobs);

  std::vector<Job> sent;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    if (passed[index]) sent.push_back(std::move(jobs[index]));
  }
  const std::vector<Receipt> answers = sink_->push(sent);
  std::vector<Receipt> receipts;
  receipts.reserve(jobs.size());
  for (std::size_t index = 0, answer = 0; index < jobs.size(); ++index) {
    receipts.push_back(passed[index] ? answers.at(answer++)
                                     : Receipt{jobs[index].jid, Receipt::Status::held_back});
  }
  return receipts;
}

}  // namespace interlock
