#include "server/observe/server_metrics.hpp"

#include <algorithm>

#include "server/worker_registry.hpp"
#include "store/inspect/queues.hpp"
#include "support/text.hpp"

namespace interlock::server {

constexpr telemetry::Metric redis_up{"interlock_redis_up",
                                     "Whether the last heartbeat was answered."};

std::string ServerMetrics::before_start() {
  telemetry::Exposition out;
  out.gauge(redis_up, {}, 0);
  return out.text();
}

std::string ServerMetrics::collect(bool reachable) const {
  telemetry::Exposition out;
  out.gauge({"sidekiq_concurrency", "Job threads."}, {}, static_cast<double>(core.capacity()));
  out.gauge(redis_up, {}, reachable ? 1 : 0);
  const auto problems =
      std::ranges::count(monitor.health.problems(), true, &store::Problem::stops_work);
  out.gauge({"interlock_problems", "Parts of its work that the server cannot do now."}, {},
            static_cast<double>(problems));
  classes.expose(out);
  for (const telemetry::Metric& rare : {data_losses, restored_jobs}) out.counter(rare, {}, 0);
  monitor.counters.expose(out);
  expose_running_jobs(out);
  if (reachable) expose_queues(out);
  for (const MetricSource& source : registry_of(workers).metric_sources) {
    expose_source(source, out);
  }
  return out.text();
}

void ServerMetrics::expose_running_jobs(telemetry::Exposition& out) const {
  const telemetry::Metric running{"sidekiq_running_jobs", "Jobs that are running now."};
  for (const auto& [name, worker] : registry_of(workers).definitions) {
    out.gauge(running, base_labels(worker.options.queue, &worker), 0);
  }
  const std::vector<RunningJob> jobs = core.lock()->slots.running();
  out.gauge({"interlock_quarantined_jobs",
             "Jobs that run in quarantine, after several deaths of a process."},
            {}, static_cast<double>(std::ranges::count(jobs, true, &RunningJob::is_suspect)));
  out.gauge({"interlock_stuck_jobs", "Jobs that run on long after their timeout."}, {},
            static_cast<double>(stuck_jobs.count()));
  for (const RunningJob& job : jobs) {
    const std::optional<job::Payload> payload = job::Payload::try_parse(job.payload);
    const WorkerDefinition* worker = payload ? workers.find(payload->class_name()) : nullptr;
    out.gauge(running, base_labels(job.queue(), worker), 1);
  }
}

void ServerMetrics::expose_queues(telemetry::Exposition& out) const {
  // A scrape must not wait for a primary that is away.
  const std::vector<std::string> names = partitions.reachable_queues();
  try {
    for (const auto& [name, size, latency, shards] : store::read_queues(store, names)) {
      out.gauge({"sidekiq_queue_size", "Jobs that wait in a queue."}, {{"name", name}},
                static_cast<double>(size));
      out.gauge({"sidekiq_queue_latency_seconds", "How long a queue's oldest job has waited."},
                {{"name", name}}, to_seconds(latency));
    }
  } catch (const Error&) {
    // ignored: the other metrics matter most while Redis is away.
  }
}

void ServerMetrics::expose_source(const MetricSource& source, telemetry::Exposition& out) const {
  try {
    for (const auto& [name, help, labels, value] : source()) {
      const telemetry::Metric metric{name.c_str(), help.c_str()};
      name.ends_with("_total") ? out.counter(metric, labels, value)
                               : out.gauge(metric, labels, value);
    }
  } catch (...) {
    monitor.logger.write(LogLevel::warn, "some metrics are missing: " + current_exception_text());
  }
}

}  // namespace interlock::server
