#include <algorithm>

#include <interlock/client.hpp>

#include "client/prepare.hpp"
#include "client/redis_sink.hpp"
#include "support/time.hpp"

namespace interlock {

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
  const Time due = sink_->now(job.queue) + from_seconds(to_seconds(delay));
  return enqueue_at(due, std::move(job));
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
