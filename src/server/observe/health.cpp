#include "server/observe/health.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::server {

std::pair<std::string, std::string> activity_and_cause(const store::WrongType& key) {
  return {"use the key " + in_quotes(key.key), "it " + key.describe() + "; rename or delete it"};
}

std::vector<store::Problem> Health::problems() const {
  std::vector<store::Problem> all;
  {
    const std::lock_guard lock{mutex_};
    for (const auto& [trouble, problem] : problems_) all.push_back(problem);
    for (const auto& [activity, report] : recent_) {
      if (steady_now() < report.second)
        all.push_back({fmt::format("cannot {}: {}", activity, report.first)});
    }
  }
  if (logger_.holds_up_jobs())
    all.push_back({"cannot write its log: nothing reads it, so jobs wait"});
  if (logger_.is_losing_lines())
    all.push_back({"cannot write its log: the output is closed or full", false});
  // On a Cluster, each of many partitions can have the same one.
  std::ranges::sort(all, {}, &store::Problem::text);
  all.erase(std::ranges::unique(all, {}, &store::Problem::text).begin(), all.end());
  return all;
}

void Health::report_for(Duration duration, const std::string& activity, std::string_view cause) {
  const SteadyTime now = steady_now();
  const std::lock_guard lock{mutex_};
  std::erase_if(recent_, [now](const auto& each) { return each.second.second <= now; });
  if (!recent_.insert_or_assign(activity, std::pair{std::string{cause}, now + duration}).second)
    return;
  logger_.write(LogLevel::error,
                fmt::format("cannot {}, and will keep trying: {}", activity, cause));
}

Duration HealthCheck::failed(std::string_view cause) {
  const bool stops_work = effect_ == Effect::stops_work;
  {
    const std::lock_guard lock{health_.mutex_};
    health_.problems_[this] = {fmt::format("cannot {}: {}", log_.activity(), cause), stops_work};
  }
  return log_.failed(cause);
}

void HealthCheck::succeeded() {
  if (log_.is_failing()) withdraw();
  log_.succeeded();
}

void HealthCheck::withdraw() {
  const std::lock_guard lock{health_.mutex_};
  health_.problems_.erase(this);
}

void HealthChecks::report(const Causes& causes) {
  for (const auto& [activity, cause] : causes) {
    troubles_.try_emplace(activity, activity, health_, effect_).first->second.failed(cause);
  }
  for (auto& [activity, trouble] : troubles_) {
    if (!causes.contains(activity)) trouble.succeeded();
  }
}

}  // namespace interlock::server
