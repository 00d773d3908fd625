#include "server/observe/attempt_reporter.hpp"

#include "job/fields.hpp"

namespace interlock::server {

using Event = JobMetrics::Event;

void AttemptReporter::started() {
  JobMetrics& metrics = attempt_.job_class().metrics;
  if (const auto waited = attempt_.latency()) metrics.waited(*waited);
  if (attempt_.fields.json(job::field::retry_count)) metrics.count(Event::retried);
  if (attempt_.crash_history().deaths > 0) metrics.count(Event::interrupted);
  if (!log_.enabled(LogLevel::info)) return;
  telemetry::Fields& fields = log_.line();
  if (log_.is_detailed()) add_latency(fields);
  log_.write_status(LogLevel::info, "start", std::nullopt, wall_time(attempt_.slot.started));
}

bool AttemptReporter::ended(const Ending& ending, const ResourceUsage& usage) {
  if (ending.status.empty()) return false;
  JobMetrics& metrics = attempt_.job_class().metrics;
  const Duration duration = usage.until - attempt_.slot.started;
  ending.waits ? metrics.count(Event::postponed)
               : metrics.ended(ending.failure.has_value(), duration, usage.cpu);

  const LogLevel level = ending.waits.value_or(ending.failure ? LogLevel::warn : LogLevel::info);
  if (!log_.enabled(level)) return false;
  telemetry::Fields& fields = log_.line();
  if (!ending.waits && log_.is_detailed()) add_timing(fields, usage);
  if (const auto& failure = ending.failure) {
    fields.text("exception.class", failure->type).text("exception.message", failure->message);
  }
  if (!ending.detail_name.empty()) fields.text(ending.detail_name, ending.detail);
  const int deferrals = attempt_.fields.count(job::field::deferred_count).value_or(0) +
                        (ending.status == "deferred" ? 1 : 0);
  if (deferrals > 0) fields.integer("deferred_count", deferrals);
  log_.write_ending(level, ending.status, duration, wall_time(usage.until));
  return true;
}

void AttemptReporter::add_latency(telemetry::Fields& fields) const {
  if (const auto waited = attempt_.latency()) fields.seconds("scheduling_latency_s", *waited);
}

void AttemptReporter::add_timing(telemetry::Fields& fields, const ResourceUsage& usage) {
  add_latency(fields);
  fields.seconds("duration_s", usage.until - attempt_.slot.started)
      .seconds("cpu_s", usage.cpu)
      .time("completed_at", wall_time(usage.until))
      .integer("redis_calls", usage.redis.calls)
      .seconds("redis_duration_s", usage.redis.duration)
      .text("worker_id", worker_id_);
}

Time AttemptReporter::wall_time(SteadyTime time) {
  if (time - clocks_.first > std::chrono::milliseconds{1}) clocks_ = {steady_now(), wall_now()};
  return clocks_.second + (time - clocks_.first);
}

}  // namespace interlock::server
