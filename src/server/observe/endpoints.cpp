#include "server/observe/endpoints.hpp"

#include <algorithm>

#include "job/payload.hpp"
#include "server/worker_registry.hpp"
#include "store/inspect/queues.hpp"

namespace interlock::server {
namespace {

constexpr telemetry::Metric redis_up{"interlock_redis_up",
                                     "Whether the last heartbeat was answered."};

void expose_running_jobs(Services& services, telemetry::Exposition& out) {
  const telemetry::Metric running{"sidekiq_running_jobs", "Jobs that are running now."};
  for (const auto& [name, worker] : registry_of(services.workers).definitions) {
    out.gauge(running, base_labels(worker.options.queue, &worker), 0);
  }
  for (const Running& job : services.floor.running()) {
    const std::optional<job::Payload> payload = job::Payload::try_parse(job.payload);
    const WorkerDefinition* worker =
        payload ? services.workers.find(payload->class_name()) : nullptr;
    out.gauge(running, base_labels(job.queue(), worker), 1);
  }
}

void expose_queues(Services& services, telemetry::Exposition& out) {
  std::vector<std::string> names;
  for (const QueueOption& queue : services.queues.all()) names.push_back(queue.name);
  // A scrape must not wait for a primary that is away.
  for (const PartitionState* source : services.floor.partitions()) {
    if (!source->contact.is_in_touch()) std::erase(names, source->keys.only_queue());
  }
  try {
    for (const auto& [name, size, latency, shards] : store::read_queues(services.store, names)) {
      out.gauge({"sidekiq_queue_size", "Jobs that wait in a queue."}, {{"name", name}},
                static_cast<double>(size));
      out.gauge({"sidekiq_queue_latency_seconds", "How long a queue's oldest job has waited."},
                {{"name", name}}, to_seconds(latency));
    }
  } catch (const Error&) {
    // ignored: the other metrics matter most while Redis is away.
  }
}

void expose_source(const MetricSource& source, Services& services, telemetry::Exposition& out) {
  try {
    for (const auto& [name, help, labels, value] : source()) {
      const telemetry::Metric metric{name.c_str(), help.c_str()};
      name.ends_with("_total") ? out.counter(metric, labels, value)
                               : out.gauge(metric, labels, value);
    }
  } catch (...) {
    services.logger.write(LogLevel::warn, "some metrics are missing: " + current_exception_text());
  }
}

}  // namespace

std::string collect_metrics(Services& services, bool reachable) {
  telemetry::Exposition out;
  out.gauge({"sidekiq_concurrency", "Job threads."}, {}, services.options.concurrency);
  out.gauge(redis_up, {}, reachable ? 1 : 0);
  const auto problems =
      std::ranges::count(services.health.problems(), true, &store::Problem::stops_work);
  out.gauge({"interlock_problems", "Parts of its work that the server cannot do now."}, {},
            static_cast<double>(problems));
  services.routes.expose(out);
  for (const telemetry::Metric& rare : {data_losses, restored_jobs}) out.counter(rare, {}, 0);
  services.counters.expose(out);
  expose_running_jobs(services, out);
  if (reachable) expose_queues(services, out);
  for (const MetricSource& source : registry_of(services.workers).metric_sources) {
    expose_source(source, services, out);
  }
  return out.text();
}

std::string metrics_before_start() {
  telemetry::Exposition out;
  out.gauge(redis_up, {}, 0);
  return out.text();
}

}  // namespace interlock::server
