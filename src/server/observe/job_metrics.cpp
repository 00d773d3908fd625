#include "server/observe/job_metrics.hpp"

#include <algorithm>

namespace interlock::server {

using telemetry::Labels;
using telemetry::Metric;
using Subject = telemetry::Exposition::Subject;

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
void JobMetrics::Histogram<size>::expose(const Subject& subject, const Metric& metric,
                                         const Bounds& bounds) const {
  std::array<double, size> upper_bounds{};
  std::array<double, size + 1> bucket_counts{};
  std::ranges::transform(bounds, upper_bounds.begin(), to_seconds);
  std::ranges::transform(counts, bucket_counts.begin(),
                         [](const Tally& bucket) { return static_cast<double>(bucket.get()); });
  subject.histogram(metric, upper_bounds, bucket_counts, sum.load(std::memory_order_relaxed));
}

void JobMetrics::expose(telemetry::Exposition& out, std::string_view queue,
                        std::string_view class_name, const WorkerDefinition* worker) const {
  Labels with_status = base_labels(queue, worker);
  const Subject base = out.about(with_status);
  for (std::size_t status = 0; const char* name : {"done", "fail"}) {
    with_status["job_status"] = name;
    const Subject ended = out.about(with_status);
    duration_.at(status).expose(ended, {"sidekiq_jobs_completion_seconds", "How long jobs ran."},
                                duration_bounds);
    cpu_.at(status++).expose(ended, {"sidekiq_jobs_cpu_seconds", "Processor time that jobs used."},
                             cpu_bounds);
  }
  latency_.expose(base, {"sidekiq_jobs_queue_duration_seconds", "How long jobs waited to start."},
                  latency_bounds);

  const auto value = [&](Event event) {
    return static_cast<double>(events_.at(static_cast<std::size_t>(event)).get());
  };
  base.counter({"sidekiq_jobs_failed_total", "Runs that failed."}, value(Event::failed));
  base.counter({"sidekiq_jobs_retried_total", "Runs after a failure."}, value(Event::retried));
  base.counter({"sidekiq_jobs_interrupted_total", "Runs after the death of a server."},
               value(Event::interrupted));
  base.counter(dead_jobs, value(Event::dead));

  using Pairs = std::initializer_list<std::pair<std::string_view, std::string_view>>;
  const auto if_any = [&](Event event, const Metric& metric, Pairs labels) {
    if (value(event) > 0) out.counter(metric, {labels.begin(), labels.end()}, value(event));
  };
  const Metric skipped{"sidekiq_jobs_skipped_total",
                       "Jobs that a switch or a gate kept from running."};
  if_any(Event::dropped, skipped, {{"action", "dropped"}, {"worker", class_name}});
  if_any(Event::deferred, skipped, {{"action", "deferred"}, {"worker", class_name}});
  if_any(Event::paused, {"interlock_jobs_paused_total", "Jobs that a pause parked."},
         {{"worker", class_name}});
  if_any(Event::postponed,
         {"interlock_jobs_postponed_total",
          "Times that a job was made to wait through no fault of its own."},
         {{"worker", class_name}});
  if_any(Event::dropped, removed_jobs, {{"reason", "dropped"}});
  if_any(Event::discarded, removed_jobs, {{"reason", "discarded"}});
  if_any(Event::cancelled, removed_jobs, {{"reason", "cancelled"}});
}

}  // namespace interlock::server
