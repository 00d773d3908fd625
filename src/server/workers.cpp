#include <algorithm>

#include <fmt/format.h>

#include <interlock/errors.hpp>
#include <interlock/workers.hpp>

#include "cron/expression.hpp"
#include "job/new_job.hpp"
#include "server/worker_registry.hpp"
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
  require(options.backtrace.lines().value_or(0) >= 0, "backtrace must not be negative");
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

Workers::Workers() : registry_{std::make_unique<detail::WorkerRegistry>()} {}
Workers::Workers(const Workers& other)
    : registry_{std::make_unique<detail::WorkerRegistry>(other.state())} {}
Workers::Workers(Workers&&) noexcept = default;
Workers& Workers::operator=(const Workers& other) {
  return *this = Workers{other};
}
Workers& Workers::operator=(Workers&&) noexcept = default;
Workers::~Workers() = default;

detail::WorkerRegistry& Workers::state() {
  if (!registry_) registry_ = std::make_unique<detail::WorkerRegistry>();
  return *registry_;
}

const detail::WorkerRegistry& Workers::state() const {
  static const detail::WorkerRegistry empty;
  return registry_ ? *registry_ : empty;
}

Workers& Workers::add(WorkerDefinition worker) {
  try {
    require_name("its name", worker.name);
    check_options(worker.options);
  } catch (const ConfigError& cause) {
    refuse("worker", worker.name, cause.what());
  }
  if (state().definitions.contains(worker.name)) refuse("worker", worker.name, "the name is taken");
  if (!worker.options.retry.is_set()) worker.options.retry = true;
  std::string name = worker.name;
  state().definitions.emplace(std::move(name), std::move(worker));
  return *this;
}

Workers& Workers::remove(const std::string& name) {
  state().definitions.erase(name);
  return *this;
}

Workers& Workers::use(ServerMiddleware middleware) {
  state().server_middleware.push_back(std::move(middleware));
  return *this;
}

Workers& Workers::before_run(RunHook hook) {
  state().run_hooks.push_back(std::move(hook));
  return *this;
}

Workers& Workers::use_on_enqueue(ClientMiddleware middleware) {
  state().client_middleware.push_back(std::move(middleware));
  return *this;
}

Workers& Workers::on_error(FailureHook hook) {
  state().error_hooks.push_back(std::move(hook));
  return *this;
}

Workers& Workers::on_death(FailureHook hook) {
  state().death_hooks.push_back(std::move(hook));
  return *this;
}

Workers& Workers::on_start(StartHook hook) {
  state().start_hooks.push_back(std::move(hook));
  return *this;
}

Workers& Workers::add_gate(std::string name, Gate gate) {
  require_name("a gate's name", name);
  state().gates.emplace_back(std::move(name), std::move(gate));
  return *this;
}

Workers& Workers::add_pause_strategy(std::string name, PauseStrategy strategy) {
  require_name("a pause strategy's name", name);
  if (state().pause_strategies.contains(name)) refuse("pause strategy", name, "the name is taken");
  state().pause_strategies.emplace(std::move(name), std::move(strategy));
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
  if (std::ranges::find(state().cron_entries, entry.name, &CronEntry::name) !=
      state().cron_entries.end()) {
    refuse("cron entry", entry.name, "the name is taken");
  }
  state().cron_entries.push_back(std::move(entry));
  return *this;
}

Workers& Workers::add_task(BackgroundTask task) {
  if (!task.step) throw ConfigError{"a background task needs a step"};
  state().tasks.push_back(std::move(task));
  return *this;
}

Workers& Workers::add_metrics(MetricSource source) {
  state().metric_sources.push_back(std::move(source));
  return *this;
}

const WorkerDefinition* Workers::find(std::string_view name) const {
  const auto found = state().definitions.find(name);
  return found == state().definitions.end() ? nullptr : &found->second;
}

std::vector<std::string> Workers::names() const {
  std::vector<std::string> all;
  all.reserve(state().definitions.size());
  for (const auto& [name, worker] : state().definitions) all.push_back(name);
  return all;
}

}  // namespace interlock
