#include "server/observe/monitor.hpp"

#include <fmt/format.h>

#include "client/redis_sink.hpp"
#include "server/class_options.hpp"
#include "server/observe/job_log.hpp"
#include "server/observe/job_metrics.hpp"

namespace interlock::server {
namespace {

void note_unconfirmed(Monitor& monitor, std::int64_t jobs, std::string_view message) {
  static constexpr telemetry::Metric unconfirmed{"interlock_unconfirmed_pushes_total",
                                                 "Enqueued jobs that a replica did not confirm."};
  monitor.counters.add(unconfirmed, {}, static_cast<double>(jobs));
  monitor.logger.write(LogLevel::warn, message);
}

class CountingSink : public client::RedisSink {
 public:
  CountingSink(std::string_view redis_url, Monitor& monitor)
      : RedisSink{redis_url, std::bind_front(note_unconfirmed, std::ref(monitor))},
        monitor_{monitor} {}

  std::vector<Receipt> push(std::span<const Job> jobs) override {
    std::vector<Receipt> receipts = RedisSink::push(jobs);
    for (std::size_t index = 0; index < jobs.size(); ++index) {
      monitor_.note_enqueued(jobs[index], receipts[index]);
    }
    return receipts;
  }

 private:
  Monitor& monitor_;
};

}  // namespace

Client Monitor::make_client(std::vector<ClientMiddleware> middleware) {
  return Client{std::make_shared<CountingSink>(options_.redis_url, *this),
                with_class_options(workers_, std::move(middleware))};
}

void Monitor::note_enqueued(const Job& job, const Receipt& receipt) {
  if (receipt.status == Receipt::Status::duplicate) {
    note_duplicate(job.class_name, job.queue, job.jid, job::to_string(job.deduplication->strategy));
    return;
  }
  telemetry::Labels labels = base_labels(job.queue, workers_.find(job.class_name));
  labels["worker"] = job.class_name;
  labels["scheduling"] = job.at ? "delayed" : "immediate";
  counters.add(enqueued_jobs, std::move(labels));
}

void Monitor::note_duplicate(std::string_view class_name, std::string_view queue,
                             std::string_view jid, std::string_view strategy) {
  counters.add(removed_jobs, {{"reason", "deduplicated"}});
  if (!logger.enabled(LogLevel::info)) return;
  logger.write(LogLevel::info, fmt::format("{} JID-{}: deduplicated", class_name, jid),
               logger.fields()
                   .text("class", class_name)
                   .text("queue", queue)
                   .text("jid", jid)
                   .text("job_status", "deduplicated")
                   .text("deduplication.type", strategy));
}

void Monitor::note_unreadable(std::string_view queue, std::int64_t bytes, std::string_view why) {
  counters.add(dead_jobs, base_labels(queue, nullptr));
  logger.write(LogLevel::error, fmt::format("a job goes to dead as it is, because {}", why),
               logger.fields()
                   .text("queue", queue)
                   .text("job_status", "unreadable")
                   .integer("payload_bytes", bytes));
}

void Monitor::note_trimmed(std::int64_t jobs) {
  if (jobs == 0) return;
  counters.add(removed_jobs, {{"reason", "dead_limit"}}, static_cast<double>(jobs));
  logger.write(LogLevel::warn,
               "removed the oldest dead jobs, which were past the dead set's limits",
               logger.fields().integer("count", jobs));
}

void Monitor::note_limited(const JobView& job) {
  static constexpr telemetry::Metric parked{"sidekiq_concurrency_limit_deferred_jobs_total",
                                            "Jobs that a limit parked."};
  counters.add(parked, {{"worker", std::string{job::Payload{job.payload}.class_name()}}});
  log_about(job, LogLevel::info, "concurrency_limit");
}

void Monitor::log_about(const JobView& job, LogLevel level, std::string_view status,
                        std::optional<Duration> duration) {
  if (!logger.enabled(level)) return;
  const std::optional<job::Payload> payload = job::Payload::try_parse(job.payload);
  if (!payload) return;
  const WorkerDefinition* worker = workers_.find(payload->class_name());
  JobLog log{logger, options_.max_retries};
  log.begin(*payload, job.queue(), worker != nullptr ? &worker->options : nullptr);
  log.line();
  log.write_status(level, status, duration, wall_now());
}

}  // namespace interlock::server
