#include <algorithm>

#include <fmt/format.h>

#include <interlock/errors.hpp>
#include <interlock/workers.hpp>

#include "cron/expression.hpp"
#include "job/new_job.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock {
namespace {

void check_options(const WorkerOptions& options) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw ConfigError{rule};
  };
  const auto positive = [](std::optional<Duration> duration) {
    return !duration || *duration > Duration::zero();
  };
  require_name("its queue", options.queue);
  if (options.retry_queue) require_name("its retry_queue", *options.retry_queue);
  require(options.retry.count().value_or(0) >= 0, "retry must not be negative");
  require(positive(options.retry_for), "retry_for must be positive");
  require(positive(options.timeout), "timeout must be positive");
  require(positive(options.time_budget), "time_budget must be positive");
  require(positive(options.deduplication.ttl), "the deduplication ttl must be positive");
  require(options.idempotent ||
              options.deduplication.strategy == Deduplication::Strategy::until_executing ||
              options.deduplication.strategy == Deduplication::Strategy::none,
          "only an idempotent worker can be deduplicated");
  const Limit& limit = options.limit;
  require(limit.concurrency.value_or(1) > 0, "the concurrency limit must be at least 1");
  require(!limit.rate || (limit.rate->count > 0 && positive(limit.rate->period)),
          "the rate limit must be positive");
}

[[noreturn]] void refuse(std::string_view what, std::string_view name, std::string_view why) {
  throw ConfigError{fmt::format("cannot add the {} {}: {}", what, in_quotes(name), why)};
}

}  // namespace

Workers& Workers::add(WorkerDefinition worker) {
  try {
    require_name("its name", worker.name);
    check_options(worker.options);
  } catch (const ConfigError& cause) {
    refuse("worker", worker.name, cause.what());
  }
  if (definitions_.contains(worker.name)) refuse("worker", worker.name, "the name is taken");
  if (!worker.options.retry.is_set()) worker.options.retry = true;
  std::string name = worker.name;
  definitions_.emplace(std::move(name), std::move(worker));
  return *this;
}

Workers& Workers::use(ServerMiddleware middleware) {
  server_middleware_.push_back(std::move(middleware));
  return *this;
}

Workers& Workers::use_on_enqueue(ClientMiddleware middleware) {
  client_middleware_.push_back(std::move(middleware));
  return *this;
}

Workers& Workers::on_error(FailureHook hook) {
  error_hooks_.push_back(std::move(hook));
  return *this;
}

Workers& Workers::on_death(FailureHook hook) {
  death_hooks_.push_back(std::move(hook));
  return *this;
}

Workers& Workers::on_start(StartHook hook) {
  start_hooks_.push_back(std::move(hook));
  return *this;
}

Workers& Workers::add_gate(std::string name, Gate gate) {
  require_name("a gate's name", name);
  gates_.emplace_back(std::move(name), std::move(gate));
  return *this;
}

Workers& Workers::add_pause_strategy(std::string name, PauseStrategy strategy) {
  require_name("a pause strategy's name", name);
  if (pause_strategies_.contains(name)) refuse("pause strategy", name, "the name is taken");
  pause_strategies_.emplace(std::move(name), std::move(strategy));
  return *this;
}

Workers& Workers::add_cron(CronEntry entry) {
  try {
    require_name("its name", entry.name);
    cron::Expression::parse(entry.cron);
    job::encode(entry.job, wall_now());
  } catch (const Error& cause) {
    refuse("cron entry", entry.name, cause.what());
  }
  if (std::ranges::find(cron_entries_, entry.name, &CronEntry::name) != cron_entries_.end()) {
    refuse("cron entry", entry.name, "the name is taken");
  }
  cron_entries_.push_back(std::move(entry));
  return *this;
}

Workers& Workers::add_task(BackgroundTask task) {
  if (!task.step) throw ConfigError{"a background task needs a step"};
  tasks_.push_back(std::move(task));
  return *this;
}

Workers& Workers::add_metrics(MetricSource source) {
  metric_sources_.push_back(std::move(source));
  return *this;
}

const WorkerDefinition* Workers::find(std::string_view name) const {
  const auto found = definitions_.find(name);
  return found == definitions_.end() ? nullptr : &found->second;
}

}  // namespace interlock
