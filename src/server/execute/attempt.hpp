#pragma once

#include <exception>
#include <optional>
#include <stop_token>
#include <string>

#include <interlock/client.hpp>
#include <interlock/flags.hpp>
#include <interlock/workers.hpp>

#include "job/payload.hpp"
#include "server/observe/job_log.hpp"

namespace interlock::server {

/// What a running job can reach: a server's connections, or a test's stand-ins.
class Surroundings {
 public:
  virtual const Client& client() const = 0;
  virtual const Flags& flags() const = 0;
  virtual const Leases& leases() const = 0;
  virtual std::optional<std::string> load_cursor(std::string_view jid) = 0;
  virtual void save_cursor(std::string_view jid, std::string_view json) = 0;
  /// Whether a resumable job that has run for this long should make way.
  virtual bool should_yield(Duration budget) const = 0;
  /// Called from any thread.
  virtual void interrupt() = 0;
  /// Moves the moment at which the job times out, where timeouts are enforced.
  virtual void time_out_in(Duration /*from_now*/) {}

 protected:
  ~Surroundings() = default;
};

/// One run of one job. While it exists, jobs enqueued on its thread inherit its correlation id.
class Execution final : public Context {
 public:
  /// `worker` is null for an unknown class. All arguments must outlive the execution.
  Execution(const job::Payload& payload, std::string_view queue, const WorkerDefinition* worker,
            const std::stop_source& stop, Surroundings& surroundings, JobLog& log);
  ~Execution();
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  /// Runs the middleware and the worker, and throws what they throw.
  Outcome perform(std::span<const ServerMiddleware> middleware);
  /// What a hook throws is logged.
  void call_hooks(std::span<const FailureHook> hooks, const std::exception& error) const;
  /// Counts the job's timeout afresh, from `delay` after now. For a wait that is not its fault.
  void restart_timeout(Duration delay);

  /// Whether the job may have returned early because it saw its stop token.
  bool may_have_stopped() const { return took_token_ && stop_.stop_requested(); }
  bool yielded() const { return yielded_; }
  bool used_cursor() const { return used_cursor_; }

  std::string_view jid() const override { return payload_.jid(); }
  std::string_view class_name() const override { return payload_.class_name(); }
  std::string_view queue() const override { return queue_; }
  std::string_view correlation_id() const override { return payload_.correlation_id(); }
  int attempt() const override;
  std::span<const std::string_view> arguments() const override { return payload_.arguments(); }
  std::string_view payload() const override { return payload_.text(); }
  std::optional<std::string_view> field(std::string_view name) const override;
  std::stop_token stop_token() override;
  void throw_if_stopped() const override;
  void sleep_for(Duration duration) const override;
  void interrupt() override { surroundings_.interrupt(); }
  std::map<std::string, std::string>& environment() override { return environment_; }
  const Flags& flags() const override { return surroundings_.flags(); }
  const Client& client() const override { return surroundings_.client(); }
  const Leases& leases() const override { return surroundings_.leases(); }
  void log(std::string_view message, LogLevel level) const override;

 private:
  std::optional<std::string> load_cursor() override;
  void save_cursor(std::string_view json) override;

  const job::Payload& payload_;
  std::string_view queue_;
  const WorkerDefinition* worker_;
  const std::stop_source& stop_;
  Surroundings& surroundings_;
  JobLog& log_;
  const job::Payload* outer_job_;
  std::map<std::string, std::string> environment_;
  bool took_token_ = false;
  bool yielded_ = false;
  bool used_cursor_ = false;
};

}  // namespace interlock::server
