#include "gates/policy.hpp"

#include <algorithm>

#include "support/time.hpp"

namespace interlock::gates {
namespace {

using Kind = store::Control::Kind;

}  // namespace

Rules::Decision Rules::decide(bool again, Time now) const {
  const auto applies = [&](const std::optional<store::Switch>& flag, std::optional<Time> until) {
    return flag && (!until || now < *until) && (again ? flag->share() >= 1 : flag->turns_away());
  };
  if (applies(drop_flag, drop_until)) return {Verdict::drop(), "feature_flag"};
  if (applies(run_flag, defer_until)) {
    // Jittered, a job may come back just before the end. It then waits a few seconds more.
    constexpr Duration shortest = std::chrono::seconds{2};
    const Duration left = defer_until ? std::max(*defer_until - now, shortest) : defer_delay;
    return {Verdict::defer(std::min(defer_delay, left)), "feature_flag"};
  }
  if (paused_by) return {Verdict::park(), *paused_by};
  return {};
}

Policy::Policy(const Workers& workers, const ServerOptions& options, const flags::FlagSet& flags,
               std::span<const store::Control> controls, std::set<std::string> pausing)
    : workers_{&workers}, options_{&options}, pausing_{std::move(pausing)} {
  for (const store::Control& each : controls)
    controls_.emplace(ControlKey{each.kind, each.target}, each);
  for (const store::Switch& each : store::switches_among(flags))
    switches_.emplace(ControlKey{each.kind, each.class_name}, each);
}

Rules Policy::rules_for(std::string_view queue, std::string_view class_name) const {
  Rules rules;
  rules.drop_flag = switch_on(Kind::drop, class_name);
  rules.run_flag = switch_on(Kind::defer, class_name);
  rules.defer_delay = options_->defer_delay;
  if (const auto* drop = control(Kind::drop, class_name)) rules.drop_until = drop->until;
  if (const auto* defer = control(Kind::defer, class_name)) rules.defer_until = defer->until;

  if (const WorkerDefinition* worker = workers_->find(class_name)) {
    rules.limit = worker->options.limit;
    for (const std::string& strategy : pausing_) {
      if (obeys(worker->options, strategy)) rules.paused_by = strategy;
    }
  }
  if (control(Kind::pause, class_name) != nullptr || control(Kind::pause_queue, queue) != nullptr) {
    rules.paused_by = "operator";
  }
  if (const auto* set = control(Kind::limit, class_name)) {
    rules.limit = overlay(rules.limit, set->limit);
  }

  const store::Control* pace = control(Kind::pace, class_name);
  const store::Control* queue_pace = control(Kind::pace_queue, queue);
  if (pace == nullptr || (queue_pace != nullptr && queue_pace->since > pace->since))
    pace = queue_pace;
  rules.release_rate = pace != nullptr ? pace->limit.rate : options_->release_rate;
  return rules;
}

std::optional<Limit> Policy::release_limit(const store::ParkedQueue& parked_queue) const {
  const Rules rules =
      rules_for(parked_queue.parked_class.queue, parked_queue.parked_class.class_name);
  if (rules.paused_by) return std::nullopt;
  if (parked_queue.is_limited()) return rules.limit;
  return parked_queue.is_paused() ? Limit{.rate = rules.release_rate} : Limit{};
}

const store::Control* Policy::control(Kind kind, std::string_view target) const {
  if (controls_.empty()) return nullptr;
  const auto found = controls_.find({kind, std::string{target}});
  return found == controls_.end() ? nullptr : &found->second;
}

std::optional<store::Switch> Policy::switch_on(Kind kind, std::string_view class_name) const {
  if (switches_.empty()) return std::nullopt;
  const auto found = switches_.find({kind, std::string{class_name}});
  return found == switches_.end() ? std::nullopt : std::optional{found->second};
}

Limit overlay(Limit base, const Limit& parts) {
  if (parts.concurrency) base.concurrency = parts.concurrency;
  if (parts.rate) base.rate = parts.rate;
  if (parts.key_argument) base.key_argument = parts.key_argument;
  return base;
}

std::vector<std::string_view> pause_strategies_of(const WorkerOptions& options) {
  std::vector<std::string_view> names;
  if (options.writes_to_clickhouse) names.emplace_back(clickhouse_pause_strategy);
  if (options.pause_strategy) names.emplace_back(*options.pause_strategy);
  return names;
}

bool obeys(const WorkerOptions& options, std::string_view strategy) {
  return std::ranges::count(pause_strategies_of(options), strategy) > 0;
}

}  // namespace interlock::gates
