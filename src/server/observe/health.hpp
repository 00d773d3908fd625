#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "store/inspect/key_types.hpp"
#include "store/processes.hpp"
#include "support/time.hpp"
#include "telemetry/outage.hpp"

namespace interlock::server {

class HealthCheck;

std::pair<std::string, std::string> activity_and_cause(const store::WrongType& key);

/// What a server cannot do at present. Its log, `/readyz` and `doctor` all tell of that from here.
/// Thread-safe.
class Health {
 public:
  explicit Health(telemetry::Logger& logger) : logger_{logger} {}

  std::vector<store::Problem> problems() const;
  /// For a failure whose end nothing sees. It counts until it has not been reported for that long.
  void report_for(Duration duration, const std::string& activity, std::string_view cause);

 private:
  friend class HealthCheck;

  telemetry::Logger& logger_;
  mutable std::mutex mutex_;
  std::map<const HealthCheck*, store::Problem> problems_;
  /// By activity: the cause, and when it lapses.
  std::map<std::string, std::pair<std::string, SteadyTime>> recent_;
};

/// Whether one activity works. It logs the first of a run of failures and then how long they
/// lasted, and meanwhile it is one of the server's problems. Not thread-safe.
class HealthCheck {
 public:
  enum class Effect { stops_work, harmless };

  /// `activity` completes "cannot ...".
  HealthCheck(std::string activity, Health& health, Effect effect = Effect::stops_work)
      : log_{health.logger_, std::move(activity),
             effect == Effect::stops_work ? LogLevel::error : LogLevel::warn},
        health_{health},
        effect_{effect} {}
  ~HealthCheck() { withdraw(); }
  HealthCheck(const HealthCheck&) = delete;
  HealthCheck& operator=(const HealthCheck&) = delete;

  /// Returns how long to wait before trying again.
  Duration failed(std::string_view cause);
  void succeeded();

 private:
  void withdraw();

  telemetry::OutageLog log_;
  Health& health_;
  Effect effect_;
};

/// For a check that looks at many things at once. Not thread-safe.
class HealthChecks {
 public:
  /// By the activity that each prevents.
  using Causes = std::map<std::string, std::string>;

  explicit HealthChecks(Health& health,
                        HealthCheck::Effect effect = HealthCheck::Effect::stops_work)
      : health_{health}, effect_{effect} {}

  /// Every activity that is not among these works.
  void report(const Causes& causes);

 private:
  Health& health_;
  HealthCheck::Effect effect_;
  std::map<std::string, HealthCheck> troubles_;
};

}  // namespace interlock::server
