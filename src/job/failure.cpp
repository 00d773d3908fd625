#include "job/failure.hpp"

#include <cmath>

#include "job/backtrace.hpp"
#include "job/crash_history.hpp"
#include "job/fields.hpp"
#include "job/postponement.hpp"
#include "support/random.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::job {
namespace {

constexpr std::size_t most_message_characters = 10'000;

bool retries_remain(const FailedRun& run, int retry_count, int limit, Time now) {
  const Duration failing_for = now - run.payload.time(field::failed_at).value_or(now);
  if (const auto seconds = run.payload.number(field::retry_for))
    return failing_for < from_seconds(*seconds);
  if (run.options != nullptr && run.options->retry_for)
    return failing_for < *run.options->retry_for;
  return retry_count < limit;
}

Duration backoff(const FailedRun& run, int retry_count) {
  if (run.options != nullptr && run.options->backoff) {
    try {
      if (const auto chosen = run.options->backoff(retry_count, run.error)) {
        return from_seconds(to_seconds(*chosen));
      }
    } catch (...) {
      // ignored: as in Sidekiq, the default applies.
    }
  }
  // The fraction keeps scores distinct, which Sidekiq's API needs to tell entries apart.
  const double jitter = random_fraction() * 10 * (retry_count + 1.0);
  return from_seconds(std::pow(retry_count, 4) + 15 + jitter);
}

}  // namespace

Failure::Failure(std::string error_class, std::string_view full_message)
    : type{std::move(error_class)},
      message{first_characters(full_message, most_message_characters)} {}

Failure::Failure(const std::exception& error) : Failure{type_name(typeid(error)), error.what()} {}

int Failure::record(const Payload& payload, Edit& edit, Time now) const {
  const std::optional<int> earlier = payload.count(field::retry_count);
  // A manual retry of a first failure leaves -1.
  const int retry_count = earlier && payload.json(field::retry_count) != "-1" ? *earlier + 1 : 0;
  edit.set_string(field::error_message, message).set_string(field::error_class, type);
  // One that is there already belongs to another error.
  backtrace.empty() ? edit.erase(field::error_backtrace)
                    : edit.set_string(field::error_backtrace, packed_backtrace(backtrace));
  if (earlier) edit.set_time(field::retried_at, now);
  if (!payload.time(field::failed_at)) edit.set_time(field::failed_at, now);
  edit.set_count(field::retry_count, retry_count);
  return retry_count;
}

// A Ruby client that names a class by a string writes `true` without knowing the worker, so only
// another value is a choice.
Retry retry_setting(const Payload& payload, const WorkerOptions* options) {
  const Retry given = payload.retry();
  return given == Retry{true} && options != nullptr ? options->retry : given;
}

Backtrace backtrace_setting(const Payload& payload, const WorkerOptions& options) {
  const std::optional<std::string_view> given = payload.json(field::backtrace);
  if (!given) return options.backtrace;
  if (const std::optional<int> lines = payload.count(field::backtrace)) return *lines;
  return given == "true";
}

RetryDecision decide_retry(const FailedRun& run, int default_retries, Time now) {
  using enum RetryDecision::Kind;
  const Retry setting = retry_setting(run.payload, run.options);
  const bool known = run.options != nullptr;
  if (known && run.may_retry && !setting.enabled()) return {discard, {}};

  std::string_view queue = run.queue;
  if (known && run.options->retry_queue) queue = *run.options->retry_queue;
  Edit edit{run.payload};
  edit.set_string(field::queue, run.payload.string(field::retry_queue).value_or(queue));
  // The run ended without crashing the process, so it is no longer under suspicion.
  CrashHistory::erase(edit);
  if (!run.has_waited_too_long) Postponement::erase(edit);
  const int retry_count = run.failure.record(run.payload, edit, now);

  if (run.may_retry && setting.enabled() &&
      retries_remain(run, retry_count, setting.count().value_or(default_retries), now)) {
    return {retry, edit.text(), backoff(run, retry_count)};
  }
  const bool unwanted = known && (!run.options->dead || run.payload.json(field::dead) == "false");
  if (unwanted && run.may_retry) return {discard, {}};
  return {bury, edit.text()};
}

std::string for_manual_run(const Payload& payload, Time now) {
  Edit edit{payload};
  if (const auto count = payload.count(field::retry_count))
    edit.set_count(field::retry_count, *count - 1);
  return CrashHistory::erase(Postponement::erase(edit)).set_time(field::enqueued_at, now).text();
}

}  // namespace interlock::job
