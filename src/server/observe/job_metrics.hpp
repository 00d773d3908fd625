#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include <interlock/workers.hpp>

#include "store/inspect/activity.hpp"
#include "support/time.hpp"
#include "telemetry/exposition.hpp"

namespace interlock::server {

inline constexpr telemetry::Metric dead_jobs{"sidekiq_jobs_dead_total",
                                             "Jobs sent to the dead set."};
inline constexpr telemetry::Metric removed_jobs{
    "interlock_jobs_removed_total", "Jobs that left by a stated rule instead of finishing."};
inline constexpr telemetry::Metric recovered_jobs{
    "interlock_jobs_recovered_total",
    "Jobs of dead servers that this one put back in their queues."};
inline constexpr telemetry::Metric restored_jobs{
    "interlock_jobs_restored_total", "Jobs that this server put back after Redis had lost them."};
inline constexpr telemetry::Metric data_losses{"interlock_redis_data_losses_total",
                                               "Times that Redis was found to have lost data."};
inline constexpr telemetry::Metric enqueued_jobs{"sidekiq_enqueued_jobs_total",
                                                 "Jobs that workers and cron enqueued."};

/// GitLab's labels. A class that has no worker here is `unknown`, so that stray jobs cannot
/// create series without bound.
telemetry::Labels base_labels(std::string_view queue, const WorkerDefinition* worker);

/// What a server has counted for one class in one queue. Thread-safe.
class JobMetrics {
 public:
  enum class Event {
    failed,
    retried,
    interrupted,
    dead,
    dropped,
    deferred,
    paused,
    postponed,
    discarded,
    cancelled
  };

  void count(Event event) { events_.at(static_cast<std::size_t>(event)).add(1); }
  void waited(Duration latency) { latency_.observe(latency_bounds, latency); }
  void ended(bool failed, Duration duration, Duration cpu);

  /// Since the server started.
  store::Activity activity() const;
  void expose(telemetry::Exposition& out, std::string_view queue, std::string_view class_name,
              const WorkerDefinition* worker) const;

 private:
  class Tally {
   public:
    void add(std::int64_t amount) { value_.fetch_add(amount, std::memory_order_relaxed); }
    std::int64_t get() const { return value_.load(std::memory_order_relaxed); }

   private:
    std::atomic<std::int64_t> value_ = 0;
  };

  using Milliseconds = std::chrono::milliseconds;
  static constexpr std::array duration_bounds{Milliseconds{10'000}, Milliseconds{300'000}};
  static constexpr std::array cpu_bounds{Milliseconds{100}, Milliseconds{500}, Milliseconds{1000},
                                         Milliseconds{2500}};
  static constexpr std::array latency_bounds{Milliseconds{10'000}, Milliseconds{60'000}};

  template <std::size_t size>
  struct Histogram {
    using Bounds = std::array<Milliseconds, size>;

    void observe(const Bounds& bounds, Duration value) {
      std::size_t bucket = 0;
      while (bucket < size && value > bounds[bucket]) ++bucket;
      counts[bucket].add(1);
      sum.fetch_add(to_seconds(value), std::memory_order_relaxed);
    }
    std::int64_t count() const;
    void expose(const telemetry::Exposition::Subject& subject, const telemetry::Metric& metric,
                const Bounds& bounds) const;

    std::array<Tally, size + 1> counts;
    std::atomic<double> sum = 0;
  };

  /// For done, then failed.
  std::array<Histogram<duration_bounds.size()>, 2> duration_;
  std::array<Histogram<cpu_bounds.size()>, 2> cpu_;
  Histogram<latency_bounds.size()> latency_;
  std::array<Tally, static_cast<std::size_t>(Event::cancelled) + 1> events_;
};

}  // namespace interlock::server
