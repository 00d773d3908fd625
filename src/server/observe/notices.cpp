#include "server/observe/notices.hpp"

#include <set>

#include <fmt/format.h>

#include "server/observe/job_log.hpp"
#include "server/worker_registry.hpp"
#include "support/url.hpp"

namespace interlock::server {
namespace {

void log_about(Services& services, const JobView& job, LogLevel level, std::string_view status,
               std::optional<Duration> duration) {
  if (!services.logger.enabled(level)) return;
  const std::optional<job::Payload> payload = job::Payload::try_parse(job.payload);
  if (!payload) return;
  const WorkerDefinition* worker = services.workers.find(payload->class_name());
  JobLog log{services.logger, services.options.max_retries};
  log.begin(*payload, job.queue(), worker != nullptr ? &worker->options : nullptr);
  log.line();
  log.write_status(level, status, duration, wall_now());
}

}  // namespace

void log_start(Services& services, std::optional<std::uint16_t> port) {
  std::vector<std::string> queues;
  for (const QueueOption& queue : services.queues.all()) queues.push_back(queue.name);
  telemetry::Fields fields = services.logger.fields();
  fields.text("identity", services.identity).text("redis", services.store.database.describe());
  fields.text("queues", fmt::format("{}", fmt::join(queues, ",")));
  fields.integer("concurrency", services.options.concurrency);
  if (port) fields.text("listen", host_and_port(services.options.listen->host, *port));
  services.logger.write(LogLevel::info, "Interlock " INTERLOCK_VERSION " started", fields);

  std::set<std::string> unserved;
  for (const auto& [name, worker] : registry_of(services.workers).definitions)
    unserved.insert(worker.options.queue);
  for (const std::string& queue : queues) unserved.erase(queue);
  if (!unserved.empty()) {
    services.logger.write(
        LogLevel::warn,
        fmt::format("some workers' queues are not served here, so another server has to: {}",
                    fmt::join(unserved, ", ")));
  }
  if (queues.empty()) {
    services.logger.write(LogLevel::warn,
                          "there are no workers and no queues, so no job will run here");
  }
}

void log_running_jobs(Services& services) {
  const std::vector<Running> running = services.floor.running();
  services.logger.write(LogLevel::warn, fmt::format("{} jobs are running", running.size()));
  for (const Running& job : running) {
    log_about(services, job, LogLevel::warn, "running", steady_now() - job.started);
  }
}

void note_limited(Services& services, const JobView& job) {
  static constexpr telemetry::Metric parked{"sidekiq_concurrency_limit_deferred_jobs_total",
                                            "Jobs that a limit parked."};
  const job::Payload payload{job.payload};
  services.counters.add(parked, {{"worker", std::string{payload.class_name()}}});
  log_about(services, job, LogLevel::info, "concurrency_limit", std::nullopt);
}

}  // namespace interlock::server
