#pragma once

#include <exception>
#include <optional>
#include <stop_token>
#include <string>

#include <interlock/errors.hpp>
#include <interlock/workers.hpp>

#include "job/payload.hpp"
#include "server/observe/job_log.hpp"
#include "support/access.hpp"
#include "support/throw_tracer.hpp"

namespace interlock::server {

/// What a server's attempts and a test's have in common: the job as its code sees it, and the
/// rules for calling that code. One object serves job after job.
class JobContext : public Context {
 public:
  /// While it lives, the job is `Context::current()` on this thread.
  class Current {
   public:
    explicit Current(Context& job)
        : current_{detail::Access::state_of(job).current}, outer_{std::exchange(current_, &job)} {}
    ~Current() { current_ = outer_; }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    Context*& current_;
    Context* outer_;
  };

  JobContext(const std::stop_source& stop, telemetry::Logger& logger, int default_retries)
      : job_log{logger, default_retries}, stop_{stop} {}
  JobContext(const JobContext&) = delete;
  JobContext& operator=(const JobContext&) = delete;

  /// Starts a run of what `fields` has read. `worker` is null for an unknown class.
  void begin(std::string_view queue, const WorkerDefinition* worker);
  UnknownClass unknown_class() const;
  /// Returns an outcome if a hook has one in place of the run. Throws what they throw.
  std::optional<Outcome> call_run_hooks(const Workers& workers);
  /// Runs the middleware and the worker, and throws what they throw.
  Outcome perform(std::span<const ServerMiddleware> middleware);
  /// What a hook throws is logged.
  void call_failure_hooks(std::span<const FailureHook> hooks, const std::exception& error) const;
  /// Returns whether there were any.
  bool release_attachments();

  /// Whether a run that ended so was stopped, or made way at a checkpoint, before its work was
  /// done.
  bool was_cut_short(const Outcome& outcome) const;
  bool was_cut_short(const std::exception& error) const;
  /// The stack of the exception that ended the run, if the job or its worker asks for that.
  std::string backtrace() const;
  bool yielded() const { return run_.yielded; }
  bool used_cursor() const { return run_.used_cursor; }
  /// Counts the job's timeout afresh, from `delay` after now. For a wait that is not its fault.
  virtual void restart_timeout(Duration /*delay*/) {}

  std::string_view jid() const override { return fields.jid(); }
  std::string_view class_name() const override { return fields.class_name(); }
  std::string_view queue() const override { return run_.queue; }
  std::string_view correlation_id() const override { return fields.correlation_id(); }
  int attempt() const override;
  std::span<const std::string_view> arguments() const override { return fields.arguments(); }
  std::string_view payload() const override { return fields.text(); }
  std::optional<std::string_view> field(std::string_view name) const override {
    return fields.json(name);
  }
  std::stop_token stop_token() override;
  void throw_if_stopped() const override;
  void sleep_for(Duration duration) const override;
  std::map<std::string, std::string>& environment() override { return environment_; }
  void log(std::string_view message, LogLevel level) const override;

  job::Payload fields;
  mutable JobLog job_log;

 protected:
  ~JobContext() = default;

  virtual std::optional<std::string> read_cursor() = 0;
  virtual void write_cursor(std::string_view json) = 0;
  /// Whether a resumable job with this time budget should make way now.
  virtual bool should_yield(Duration budget) const = 0;
  /// Whether its stop token has fired or is about to.
  virtual bool is_stopping() const { return stop_.stop_requested(); }

 private:
  struct Run {
    std::string_view queue;
    const WorkerDefinition* worker = nullptr;
    Backtrace backtrace{};
    bool took_token = false;
    bool yielded = false;
    bool used_cursor = false;
  };

  std::optional<std::string> load_cursor() override;
  void save_cursor(std::string_view json) override;
  void use_cursor();
  /// Calls a worker, a middleware or a hook with this job.
  template <class Function, class... Rest>
  auto call(const Function& function, const Rest&... rest);

  const std::stop_source& stop_;
  Run run_;
  ThrowTracer tracer_;
  std::map<std::string, std::string> environment_;
};

}  // namespace interlock::server
