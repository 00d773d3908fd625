#include "server/job_metrics.hpp"

namespace interlock::server {

using telemetry::Labels;
using telemetry::Metric;

Labels base_labels(std::string_view queue, const WorkerDefinition* worker) {
  return {{"queue", std::string{queue}},
          {"worker", worker != nullptr ? worker->name : "unknown"},
          {"urgency", worker != nullptr ? worker->options.urgency : ""},
          {"feature_category", worker != nullptr ? worker->options.feature_category : ""},
          {"boundary", ""},
          {"external_dependencies", "no"}};
}

void JobMetrics::ended(bool failed, Duration duration, Duration cpu) {
  duration_[failed ? 1 : 0].observe(duration_bounds, duration);
  cpu_[failed ? 1 : 0].observe(cpu_bounds, cpu);
  if (failed) count(Event::failed);
}

template <std::size_t size>
std::int64_t JobMetrics::Histogram<size>::count() const {
  std::int64_t total = 0;
  for (const Tally& bucket : counts) total += bucket.get();
  return total;
}

store::Activity JobMetrics::activity() const {
  const std::int64_t failed = duration_[1].count();
  return {duration_[0].count() + failed, failed, duration_[0].sum.load(std::memory_order_relaxed),
          latency_.count(), latency_.sum.load(std::memory_order_relaxed)};
}

template <std::size_t size>
void JobMetrics::Histogram<size>::expose(telemetry::Exposition& out, const Metric& metric,
                                         const Labels& labels, const Bounds& bounds) const {
  std::vector<double> upper_bounds;
  std::vector<double> bucket_counts;
  upper_bounds.reserve(size);
  bucket_counts.reserve(size + 1);
  for (const Milliseconds bound : bounds) upper_bounds.push_back(to_seconds(bound));
  for (const Tally& bucket : counts) bucket_counts.push_back(static_cast<double>(bucket.get()));
  out.histogram(metric, labels, upper_bounds, bucket_counts, sum.load(std::memory_order_relaxed));
}

void JobMetrics::expose(telemetry::Exposition& out, std::string_view queue,
                        std::string_view class_name, const WorkerDefinition* worker) const {
  const Labels base = base_labels(queue, worker);
  for (std::size_t status = 0; const char* name : {"done", "fail"}) {
    Labels labels = base;
    labels["job_status"] = name;
    duration_.at(status).expose(out, {"sidekiq_jobs_completion_seconds", "How long jobs ran."},
                                labels, duration_bounds);
    cpu_.at(status++).expose(out, {"sidekiq_jobs_cpu_seconds", "Processor time that jobs used."},
                             labels, cpu_bounds);
  }
  latency_.expose(out, {"sidekiq_jobs_queue_duration_seconds", "How long jobs waited to start."},
                  base, latency_bounds);

  const auto value = [&](Event event) {
    return static_cast<double>(events_.at(static_cast<std::size_t>(event)).get());
  };
  out.counter({"sidekiq_jobs_failed_total", "Runs that failed."}, base, value(Event::failed));
  out.counter({"sidekiq_jobs_retried_total", "Runs after a failure."}, base, value(Event::retried));
  out.counter({"sidekiq_jobs_interrupted_total", "Runs after the death of a server."}, base,
              value(Event::interrupted));
  out.counter({"sidekiq_jobs_dead_total", "Jobs sent to the dead set."}, base, value(Event::dead));

  const auto if_any = [&](Event event, const Metric& metric, const Labels& labels) {
    if (value(event) > 0) out.counter(metric, labels, value(event));
  };
  const std::string name{class_name};
  const Metric skipped{"sidekiq_jobs_skipped_total",
                       "Jobs that a switch or a gate kept from running."};
  if_any(Event::dropped, skipped, {{"action", "dropped"}, {"worker", name}});
  if_any(Event::deferred, skipped, {{"action", "deferred"}, {"worker", name}});
  if_any(Event::paused, {"interlock_jobs_paused_total", "Jobs that a pause parked."},
         {{"worker", name}});
  if_any(Event::dropped, removed_jobs, {{"reason", "dropped"}});
  if_any(Event::discarded, removed_jobs, {{"reason", "discarded"}});
  if_any(Event::cancelled, removed_jobs, {{"reason", "cancelled"}});
}

}  // namespace interlock::server
