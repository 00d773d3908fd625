#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/gates.hpp>
#include <interlock/server.hpp>

#include "flags/flag.hpp"
#include "store/controls.hpp"
#include "store/parking/parked_queue.hpp"
#include "store/switches.hpp"

namespace interlock::gates {

/// What holds back one class in one queue.
struct Rules {
  /// A verdict, and the name of whatever gave it.
  struct Decision {
    Verdict verdict;
    std::string_view by;
  };

  /// The built-in gates. Drop wins over defer, and defer over a pause. A job that has passed them
  /// before does not take its chance with a percentage `again`. `now` is by Redis's clock.
  Decision decide(bool again, Time now) const;
  bool operator==(const Rules&) const = default;

  std::optional<store::Switch> drop_flag;
  std::optional<store::Switch> run_flag;
  Duration defer_delay{};
  /// Set by `--for`.
  std::optional<Time> drop_until;
  std::optional<Time> defer_until;
  /// "operator", or the name of a pause strategy.
  std::optional<std::string> paused_by;
  Limit limit;
  std::optional<Rate> release_rate;
};

/// All that flags, operators and pause strategies have said, at one moment. Immutable.
class Policy {
 public:
  /// `workers` and `options` must outlive it. `pausing` names the strategies that say "paused".
  Policy(const Workers& workers, const ServerOptions& options, const flags::FlagSet& flags,
         std::span<const store::Control> controls, std::set<std::string> pausing);

  Rules rules_for(std::string_view queue, std::string_view class_name) const;

  /// The limit under which jobs may leave a parked queue. No value while their class is paused.
  std::optional<Limit> release_limit(const store::ParkedQueue& parked_queue) const;

  const std::set<std::string>& pausing_strategies() const { return pausing_; }
  bool operator==(const Policy&) const = default;

 private:
  using ControlKey = std::pair<store::Control::Kind, std::string>;

  const store::Control* control(store::Control::Kind kind, std::string_view target) const;
  std::optional<store::Switch> switch_on(store::Control::Kind kind,
                                         std::string_view class_name) const;

  const Workers* workers_;
  const ServerOptions* options_;
  std::map<ControlKey, store::Switch> switches_;
  std::map<ControlKey, store::Control> controls_;
  std::set<std::string> pausing_;
};

/// `base`, with the parts that `parts` sets replaced.
Limit overlay(Limit base, const Limit& parts);

/// The strategies that can park a worker with these options. The views are valid as long as those.
std::vector<std::string_view> pause_strategies_of(const WorkerOptions& options);
bool obeys(const WorkerOptions& options, std::string_view strategy);

}  // namespace interlock::gates
