#include "server/execute/attempt.hpp"

#include <fmt/format.h>

#include "job/new_job.hpp"
#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock::server {

Execution::Execution(const job::Payload& payload, std::string_view queue,
                     const WorkerDefinition* worker, const std::stop_source& stop,
                     Surroundings& surroundings, JobLog& log)
    : payload_{payload},
      queue_{queue},
      worker_{worker},
      stop_{stop},
      surroundings_{surroundings},
      log_{log},
      outer_job_{std::exchange(job::running_on_this_thread(), &payload)} {
  log.begin(payload, queue, worker != nullptr ? &worker->options : nullptr);
}

Execution::~Execution() {
  job::running_on_this_thread() = outer_job_;
}

Outcome Execution::perform(std::span<const ServerMiddleware> middleware) {
  if (worker_ == nullptr) {
    throw UnknownClass{fmt::format("this process has no worker named {}", in_quotes(class_name()))};
  }
  if (middleware.empty()) return worker_->perform(*this);
  const std::span<const ServerMiddleware> rest = middleware.subspan(1);
  return middleware.front()(*this, [this, &rest] { return perform(rest); });
}

void Execution::call_hooks(std::span<const FailureHook> hooks, const std::exception& error) const {
  for (const FailureHook& hook : hooks) {
    try {
      hook(*this, error);
    } catch (const std::exception& cause) {
      log(fmt::format("a hook failed: {}", first_characters(cause.what(), 1000)), LogLevel::error);
    } catch (...) {
      log("a hook failed", LogLevel::error);
    }
  }
}

void Execution::restart_timeout(Duration delay) {
  if (worker_->options.timeout) surroundings_.time_out_in(delay + *worker_->options.timeout);
}

int Execution::attempt() const {
  const std::optional<int> failures = payload_.count("retry_count");
  return failures ? *failures + 2 : 1;
}

std::optional<std::string_view> Execution::field(std::string_view name) const {
  return payload_.json(name);
}

std::stop_token Execution::stop_token() {
  took_token_ = true;
  return stop_.get_token();
}

void Execution::throw_if_stopped() const {
  if (stop_.stop_requested()) throw Interrupted{"the job was asked to stop"};
}

void Execution::sleep_for(Duration duration) const {
  sleep_unless_stopped(stop_.get_token(), duration);
  throw_if_stopped();
}

void Execution::log(std::string_view message, LogLevel level) const {
  if (!log_.enabled(level)) return;
  log_.line();
  log_.write_message(level, message, stop_.get_token());
}

std::optional<std::string> Execution::load_cursor() {
  if (jid().empty()) throw InvalidJob{"a job without a jid cannot have a cursor"};
  used_cursor_ = true;
  return surroundings_.load_cursor(jid());
}

void Execution::save_cursor(std::string_view json) {
  if (jid().empty()) throw InvalidJob{"a job without a jid cannot have a cursor"};
  used_cursor_ = true;
  std::string checked;
  job::append_compact(checked, json);
  surroundings_.save_cursor(jid(), checked);
  throw_if_stopped();
  yielded_ = surroundings_.should_yield(worker_->options.time_budget);
  if (yielded_) throw Interrupted{"the job makes way, and continues later from its cursor"};
}

}  // namespace interlock::server
