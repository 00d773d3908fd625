#include "server/admit/policy_source.hpp"

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "server/worker_registry.hpp"
#include "support/text.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

constexpr Duration trusted_for = 5s;

[[noreturn]] void refuse_missing(std::string_view strategy, const WorkerDefinition& worker) {
  if (worker.options.pause_strategy == strategy) {
    throw ConfigError{fmt::format("the worker {} names the pause strategy {}, which was not added",
                                  in_quotes(worker.name), in_quotes(strategy))};
  }
  throw ConfigError{
      fmt::format("the worker {} has writes_to_clickhouse, and nothing here would pause it for a "
                  "migration; link interlock::clickhouse and add its extension",
                  in_quotes(worker.name))};
}

}  // namespace

PolicySource::PolicySource(const Workers& workers, const ServerOptions& options,
                           telemetry::Logger& logger, Health& health, const store::Clock& clock)
    : workers_{workers},
      options_{options},
      logger_{logger},
      health_{health},
      clock_{clock},
      store_{options.redis_url} {
  for (const auto& [name, worker] : registry_of(workers).definitions) {
    for (const std::string_view strategy : gates::pause_strategies_of(worker.options)) {
      if (!registry_of(workers).pause_strategies.contains(strategy))
        refuse_missing(strategy, worker);
      strategies_.emplace(strategy, false);
    }
  }
  if (strategies_.empty()) pausing_.emplace();
}

void PolicySource::start(std::function<void()> apply, std::function<void()> announce) {
  apply_ = std::move(apply);
  announce_ = std::move(announce);
  // Strategies are users' code, and a slow one must not hold up a drop switch.
  if (!strategies_.empty()) {
    asker_.emplace("strategies", "ask the pause strategies", health_,
                   [this] { return ask_strategies(); });
  }
  reader_.emplace("controls", "read the flags and controls", health_, [this] { return refresh(); });
}

void PolicySource::stop() {
  reader_.reset();
  asker_.reset();
}

std::shared_ptr<const gates::Policy> PolicySource::current() const {
  const std::lock_guard lock{mutex_};
  return policy_;
}

std::shared_ptr<const store::Cancels> PolicySource::cancels() const {
  const std::lock_guard lock{mutex_};
  return cancels_;
}

void PolicySource::describe(store::ProcessStatus& status) const {
  const std::lock_guard lock{mutex_};
  status.controls_version = version_enforced_;
  if (!policy_) return;
  for (const std::string& strategy : policy_->pausing_strategies()) {
    auto& classes =
        status.active_strategies.emplace_back(store::ActiveStrategy{strategy, {}}).classes;
    for (const auto& [name, worker] : registry_of(workers_).definitions) {
      if (gates::obeys(worker.options, strategy)) classes.push_back(name);
    }
  }
}

Duration PolicySource::refresh() {
  const SteadyTime trusted_until = steady_now() + trusted_for;
  if (!stored_) trusted_until_ = trusted_until;
  try {
    read();
  } catch (const Error&) {
    if (!stored_) throw;
    enforce();
    // If only the flags are unreadable, the version still shows that no operator has changed them.
    if (store::read_controls_version(store_) == stored_->version) trusted_until_ = trusted_until;
    throw;
  }
  const std::vector<store::Control> expired = enforce();
  trusted_until_ = trusted_until;
  for (const store::Control& control : expired) lift(control);
  return flags::refresh_interval;
}

void PolicySource::read() {
  store::ControlState state = store::read_control_state(store_);
  if (!stored_ || stored_->version != state.version) {
    auto cancels = std::make_shared<const store::Cancels>(store::read_cancels(store_));
    const std::lock_guard lock{mutex_};
    cancels_ = cancels->empty() ? nullptr : std::move(cancels);
  }
  stored_ = std::move(state);
}

/// Publishes what is in force now, and returns the controls that have expired.
std::vector<store::Control> PolicySource::enforce() {
  store::ControlState state = *stored_;
  std::vector<store::Control> expired = state.remove_expired(clock_.now());
  const bool flags_changed = state.flags != *cache_->get();
  bool changed = flags_changed;
  {
    const std::lock_guard lock{mutex_};
    changed = changed || controls_ != state.controls || version_read_ != state.version;
    if (flags_changed) cache_->replace(std::move(state.flags));
    controls_ = std::move(state.controls);
    version_read_ = state.version;
  }
  if (changed) {
    publish();
    if (asker_) asker_->hurry();
  }
  return expired;
}

// The server's copy of the clock can be a second old, and Redis's may have been set back since.
void PolicySource::lift(const store::Control& expired) {
  const Time now = store::redis_now(store_.home());
  if (now < *expired.until) return;
  const std::string_view kind = to_string(expired.kind);
  if (store::lift_control(store_, expired,
                          {now, "interlock", fmt::format("{} expired", kind), expired.target})) {
    logger_.write(LogLevel::info, fmt::format("the {} on {} has expired", kind, expired.target));
  }
}

Duration PolicySource::ask_strategies() {
  constexpr Duration interval = 200ms;
  std::optional<std::set<std::string>> before;
  {
    const std::lock_guard lock{mutex_};
    if (!controls_) return interval;
    before = pausing_;
  }
  std::set<std::string> pausing;
  for (auto& [name, is_failing] : strategies_) {
    bool pauses = !before || before->contains(name);
    try {
      pauses = registry_of(workers_).pause_strategies.at(name)(flags_);
      is_failing = false;
    } catch (...) {
      if (!std::exchange(is_failing, true)) {
        logger_.write(LogLevel::error,
                      fmt::format("the pause strategy {} failed, so its workers stay {}: {}", name,
                                  pauses ? "paused" : "running", current_exception_text()));
      }
    }
    if (pauses) pausing.insert(name);
  }
  if (pausing != before) {
    {
      const std::lock_guard lock{mutex_};
      pausing_ = std::move(pausing);
    }
    publish();
  }
  return interval;
}

void PolicySource::publish() {
  const std::lock_guard in_order{publishing_};
  std::int64_t version = 0;
  {
    const std::lock_guard lock{mutex_};
    if (!controls_ || !pausing_) return;
    policy_ = std::make_shared<const gates::Policy>(workers_, options_, *cache_->get(), *controls_,
                                                    *pausing_);
    version = version_read_;
    generation_.fetch_add(1, std::memory_order_release);
  }
  apply_();
  {
    const std::lock_guard lock{mutex_};
    version_enforced_ = version;
  }
  announce_();
}

}  // namespace interlock::server
