#include "server/observe/job_log.hpp"

#include <algorithm>
#include <array>

#include "job/failure.hpp"
#include "job/fields.hpp"
#include "job/visible_fields.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::server {
namespace {

/// A payload's visible fields are logged as they are, apart from those that are written in another
/// form, those about an earlier failure, and those that would pass for the line's own.
constexpr std::array<std::string_view, 16> not_copied{job::field::crash_stack,
                                                      job::field::class_name,
                                                      job::field::args,
                                                      job::field::queue,
                                                      job::field::retry,
                                                      job::field::correlation_id,
                                                      job::field::error_class,
                                                      job::field::error_message,
                                                      job::field::error_backtrace,
                                                      "severity",
                                                      "time",
                                                      "message",
                                                      "pid",
                                                      "job_status",
                                                      job::field::deferred_by,
                                                      job::field::deferred_count};
constexpr std::array<std::string_view, 5> times{job::field::postponed_since, job::field::created_at,
                                                job::field::enqueued_at, job::field::failed_at,
                                                job::field::retried_at};
constexpr std::size_t most_field_bytes = 1000;
constexpr std::size_t most_line_bytes = 20'000;

bool contains(const auto& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

telemetry::Fields& JobLog::line() {
  fields_.truncate(common_size_.value_or(0));
  if (!common_size_) describe_job();
  common_size_ = fields_.view().size();
  return fields_;
}

void JobLog::describe_job() {
  const job::Payload& payload = *payload_;
  std::span<const std::size_t> loggable;
  if (options_ != nullptr) loggable = options_->loggable_arguments;
  fields_.text("queue", queue_).json("args", job::filtered_arguments(payload, loggable));
  if (!is_detailed()) return;

  const Retry retry = job::retry_setting(payload, options_);
  fields_.text("class", first_characters(payload.class_name(), 255))
      .integer("retry", retry.count().value_or(retry.enabled() ? default_retries_ : 0))
      .text("correlation_id", payload.correlation_id())
      .integer("job_size_bytes", std::ssize(*payload.json(job::field::args)));
  for (const job::Member& field : payload.fields()) {
    if (fields_.view().size() < most_line_bytes) add_payload_field(field);
  }
}

void JobLog::add_payload_field(const job::Member& field) {
  const std::optional<Time> time =
      contains(times, field.name) ? payload_->time(field.name) : std::nullopt;
  if (time) {
    fields_.time(field.name, *time);
  } else if (!contains(not_copied, field.name) &&
             job::is_visible_field(field.name, logger_.loggable_fields()) &&
             is_plain_ascii(field.name) &&
             field.name.size() + field.json.size() <= most_field_bytes) {
    fields_.json(field.name, field.json);
  }
}

void JobLog::begin_message() {
  message_.assign(first_characters(payload_->class_name(), 255));
  message_.append(" JID-").append(first_characters(payload_->jid(), 255)).append(": ");
}

void JobLog::describe_status(std::string_view status, std::optional<Duration> duration) {
  begin_message();
  message_ += status;
  if (duration) {
    append_seconds(message_.append(": "), *duration);
    message_ += " sec";
  }
  if (is_detailed()) fields_.text("job_status", status);
}

void JobLog::write_status(LogLevel level, std::string_view status, std::optional<Duration> duration,
                          Time now) {
  describe_status(status, duration);
  logger_.write(level, message_, fields_, now);
}

void JobLog::write_ending(LogLevel level, std::string_view status, Duration duration, Time now) {
  describe_status(status, duration);
  logger_.write_paced(level, message_, fields_, now, logger_.shutdown_token());
}

void JobLog::write_message(LogLevel level, std::string_view message, const std::stop_token& stop) {
  line();
  begin_message();
  const SteadyTime start = steady_now();
  logger_.write_paced(level, message_.append(message), fields_, wall_now(), stop);
  // Less than this is the cost of writing, which is the job's own.
  if (const Duration took = steady_now() - start; took > std::chrono::milliseconds{20})
    blocked_for_ += took;
}

}  // namespace interlock::server
