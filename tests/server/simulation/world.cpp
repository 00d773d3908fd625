#include "server/simulation/world.hpp"

#include <algorithm>
#include <array>

namespace interlock::test {

World::World(const Scenario& chosen, unsigned seed) : scenario{chosen}, random_{seed} {
  limit = scenario.keeps_order() ? 1 : between(1, 3);
  WorkerOptions options;
  options.limit.concurrency = limit;
  workers_.add({class_of(Kind::limited), options, [](Context&) { return Outcome{}; }});
  set_paused(false);
}

void World::require(bool holds, std::string_view rule) const {
  if (!holds) throw std::runtime_error{std::string{rule} + ", but:\n" + history};
}

void World::set_paused(bool paused) {
  std::vector<store::Control> controls;
  if (paused) controls.push_back({store::Control::Kind::pause, class_of(Kind::pausable)});
  // After a pause, new jobs pass those that were parked.
  if (paused && !scenario.keeps_order())
    controls.push_back({store::Control::Kind::pause, class_of(Kind::limited)});
  policy = std::make_shared<const gates::Policy>(workers_, options_, flags::FlagSet{}, controls,
                                                 std::set<std::string>{});
}

std::string World::class_of(Kind kind) {
  return std::array{"Plain", "Limited", "Deduplicated", "Pausable"}.at(
      static_cast<std::size_t>(kind));
}

store::ParkedQueue World::parked_queue(Kind kind, bool is_paused) const {
  const store::ParkedClass names{"default", class_of(kind)};
  return is_paused ? store::ParkedQueue::paused(names) : store::ParkedQueue::limited(names, "");
}

void World::job_was_taken(int job) {
  Job& taken = jobs.at(job);
  if (std::exchange(taken.was_taken, true) || !scenario.keeps_order()) return;
  require(std::all_of(jobs.begin(), jobs.begin() + job, std::mem_fn(&Job::was_taken)),
          "jobs leave a queue in order");
}

void World::job_runs(int job) const {
  const Kind kind = jobs.at(job).kind;
  require(kind != Kind::deduplicated || redis.freed_keys.contains(job),
          "a key is freed before its job runs");
  require(scenario.recovers || jobs.at(job).completions == 0, "a finished job does not run again");
  if (kind != Kind::limited || !scenario.keeps_order()) return;
  const auto is_owed = [](const Job& earlier) {
    return earlier.kind == Kind::limited && earlier.completions == 0;
  };
  require(std::none_of(jobs.begin(), jobs.begin() + job, is_owed),
          "jobs under a limit run in order");
}

void World::check_redis() const {
  const std::multiset<int> found = redis.everywhere();
  require(found.size() == jobs.size() && std::ranges::adjacent_find(found) == found.end(),
          "every job is in one place");
  for (const int job : redis.finished)
    require(jobs.at(job).completions > 0, "only a job that has run is gone");
  for (auto [name, waiting] : redis.parked) {
    // A job that was interrupted goes back to its queue, and meets a pause anew.
    if (name.is_paused())
      std::erase_if(waiting, [this](int job) { return jobs.at(job).was_interrupted; });
    require(!scenario.keeps_order() || std::ranges::is_sorted(waiting), "jobs are parked in order");
  }
}

}  // namespace interlock::test
