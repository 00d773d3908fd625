#include "server/execute/job_context.hpp"

#include <limits>

#include "job/failure.hpp"
#include "job/fields.hpp"
#include "server/worker_registry.hpp"
#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock::server {

void JobContext::begin(std::string_view queue, const WorkerDefinition* worker) {
  if (run_.backtrace.enabled()) tracer_ = {};
  run_ = {queue, worker};
  // The stack of this process says nothing about another.
  if (worker != nullptr && !worker->runs_in_child)
    run_.backtrace = job::backtrace_setting(fields, worker->options);
  if (!environment_.empty()) environment_.clear();
  job_log.begin(fields, queue, worker != nullptr ? &worker->options : nullptr);
}

UnknownClass JobContext::unknown_class() const {
  return UnknownClass{"this process has no worker named " + in_quotes(class_name())};
}

template <class Function, class... Rest>
auto JobContext::call(const Function& function, const Rest&... rest) {
  if (run_.backtrace.enabled()) return tracer_.call(function, *this, rest...);
  return function(*this, rest...);
}

std::string JobContext::backtrace() const {
  return tracer_.describe(run_.backtrace.lines().value_or(std::numeric_limits<int>::max()));
}

std::optional<Outcome> JobContext::call_run_hooks(const Workers& workers) {
  for (const RunHook& hook : registry_of(workers).run_hooks) {
    if (std::optional<Outcome> outcome = call(hook)) return outcome;
  }
  return std::nullopt;
}

Outcome JobContext::perform(std::span<const ServerMiddleware> middleware) {
  const Current current{*this};
  if (middleware.empty()) return call(run_.worker->perform);
  const std::span<const ServerMiddleware> rest = middleware.subspan(1);
  return call(middleware.front(), [this, &rest] { return perform(rest); });
}

void JobContext::call_failure_hooks(std::span<const FailureHook> hooks,
                                    const std::exception& error) const {
  for (const FailureHook& hook : hooks) {
    try {
      hook(*this, error);
    } catch (...) {
      log("a hook failed: " + current_exception_text(), LogLevel::error);
    }
  }
}

bool JobContext::release_attachments() {
  auto& attachments = detail::Access::state_of<Context>(*this).attachments;
  const bool had_any = !attachments.empty();
  while (!attachments.empty()) {
    // Its destructor may look for the others.
    const std::shared_ptr<void> last = std::move(attachments.back().second);
    attachments.pop_back();
  }
  return had_any;
}

// A worker that swallowed the exception from its checkpoint has not finished either.
bool JobContext::was_cut_short(const Outcome& outcome) const {
  return outcome.kind == Outcome::Kind::returned &&
         (run_.yielded || (run_.took_token && stop_.stop_requested()));
}

// Once a job has been told to stop, whatever it throws may be the result of that.
bool JobContext::was_cut_short(const std::exception& error) const {
  const bool is_interruption = dynamic_cast<const Interrupted*>(&error) != nullptr;
  return stop_.stop_requested() || (is_interruption && (run_.yielded || is_stopping()));
}

int JobContext::attempt() const {
  const std::optional<int> failures = fields.count(job::field::retry_count);
  return failures ? *failures + 2 : 1;
}

std::stop_token JobContext::stop_token() {
  run_.took_token = true;
  return stop_.get_token();
}

void JobContext::throw_if_stopped() const {
  if (stop_.stop_requested()) throw Interrupted{"the job was asked to stop"};
}

void JobContext::sleep_for(Duration duration) const {
  sleep_unless_stopped(stop_.get_token(), duration);
  throw_if_stopped();
}

void JobContext::log(std::string_view message, LogLevel level) const {
  if (job_log.enabled(level)) job_log.write_message(level, message, stop_.get_token());
}

void JobContext::use_cursor() {
  if (jid().empty()) throw InvalidJob{"a job without a jid cannot have a cursor"};
  run_.used_cursor = true;
}

std::optional<std::string> JobContext::load_cursor() {
  use_cursor();
  return read_cursor();
}

void JobContext::save_cursor(std::string_view json) {
  use_cursor();
  std::string checked;
  job::append_compact(checked, json);
  write_cursor(checked);
  throw_if_stopped();
  run_.yielded = should_yield(run_.worker->options.time_budget);
  if (run_.yielded) throw Interrupted{"the job makes way, and continues later from its cursor"};
}

}  // namespace interlock::server
