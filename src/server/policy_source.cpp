#include "server/policy_source.hpp"

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "flags/flag_store.hpp"
#include "support/text.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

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
                           telemetry::Logger& logger)
    : workers_{workers}, options_{options}, logger_{logger}, store_{options.redis_url} {
  for (const auto& [name, worker] : workers.definitions()) {
    for (const std::string_view strategy : gates::pause_strategies_of(worker.options)) {
      if (!workers.pause_strategies().contains(strategy)) refuse_missing(strategy, worker);
      strategies_.emplace(strategy, false);
    }
  }
  if (strategies_.empty()) pausing_.emplace();
}

void PolicySource::start(std::function<void()> on_change) {
  on_change_ = std::move(on_change);
  // Strategies are users' code, and a slow one must not hold up a drop switch.
  if (!strategies_.empty()) {
    asker_.emplace("strategies", "ask the pause strategies", logger_,
                   [this] { return ask_strategies(); });
  }
  reader_.emplace("controls", "read the flags and controls", logger_, [this] { return read(); });
}

void PolicySource::stop() {
  reader_.reset();
  asker_.reset();
}

std::shared_ptr<const gates::Policy> PolicySource::current() const {
  const std::lock_guard lock{mutex_};
  return policy_;
}

void PolicySource::describe(store::ProcessStatus& status) const {
  const std::lock_guard lock{mutex_};
  status.controls_version = version_enforced_;
  if (!policy_) return;
  for (const std::string& strategy : policy_->pausing_strategies()) {
    auto& classes =
        status.active_strategies.emplace_back(store::ActiveStrategy{strategy, {}}).classes;
    for (const auto& [name, worker] : workers_.definitions()) {
      if (gates::obeys(worker.options, strategy)) classes.push_back(name);
    }
  }
}

Duration PolicySource::read() {
  lift_expired();
  // The version is read first, so that it never claims more than what follows holds.
  const std::int64_t version = store::read_controls_version(store_);
  flags::FlagSet flags = flags::FlagStore{store_.database}.read();
  std::vector<store::Control> controls = store::read_controls(store_);
  const bool flags_changed = flags != *cache_->get();
  bool changed = flags_changed;
  {
    const std::lock_guard lock{mutex_};
    changed = changed || controls_ != controls || version_read_ != version;
    if (flags_changed) cache_->replace(std::move(flags));
    controls_ = std::move(controls);
    version_read_ = version;
  }
  if (changed) {
    publish();
    if (asker_) asker_->hurry();
  }
  return flags::refresh_interval;
}

void PolicySource::lift_expired() {
  // Only this thread writes `controls_`.
  if (!controls_) return;
  for (const store::Control& control : *controls_) {
    const Time now = wall_now();
    if (!control.until || *control.until > now) continue;
    const std::string_view kind = to_string(control.kind);
    if (store::lift_control(store_, control,
                            {now, "interlock", fmt::format("{} expired", kind), control.target})) {
      logger_.write(LogLevel::info, fmt::format("the {} on {} has expired", kind, control.target));
    }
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
      pauses = workers_.pause_strategies().at(name)(flags_);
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
  {
    const std::lock_guard lock{mutex_};
    if (!controls_ || !pausing_) return;
    policy_ = std::make_shared<const gates::Policy>(workers_, options_, *cache_->get(), *controls_,
                                                    *pausing_);
    version_enforced_ = version_read_;
    generation_.fetch_add(1, std::memory_order_release);
  }
  on_change_();
}

}  // namespace interlock::server
