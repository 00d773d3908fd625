#include "server/patrols.hpp"

#include <fmt/format.h>

#include "server/job_metrics.hpp"
#include "server/recovery.hpp"
#include "store/parking.hpp"
#include "support/text.hpp"

namespace interlock::server {
namespace {

using namespace std::chrono_literals;

/// Each queue of ours that a Ruby process serves too, with what to say about it.
std::map<std::string, std::string> ruby_conflicts(Services& services) {
  std::map<std::string, std::string> conflicts;
  if (!services.options.queues.empty()) return conflicts;
  const auto queues = services.queues();
  for (const store::Process& process : store::read_ruby_processes(services.store)) {
    for (const QueueOption& queue : *queues) {
      if (!process.info.serves(queue.name)) continue;
      conflicts[queue.name] = fmt::format(
          "the Ruby process {} serves the queue {} too, and its jobs would fail here; give the "
          "workers a queue of their own, or name the queue (-q {}) to share it",
          printable(process.info.identity), in_quotes(queue.name), queue.name);
    }
  }
  return conflicts;
}

}  // namespace

Duration recover_dead_servers(Services& services, const Heartbeat& heartbeat) {
  std::exception_ptr failure;
  for (const std::string& holder : store::overdue_holders(services.store)) {
    // Asked after the listing, because that call may have sat out an outage.
    if (holder == services.identity || !heartbeat.can_judge_others()) continue;
    std::int64_t count = 0;
    try {
      count = recover(services.store, holder);
    } catch (const RedisError&) {
      // One whose keys are in trouble must not hold up the rest.
      failure = std::current_exception();
    }
    if (count == 0) continue;
    services.counters.add(recovered_jobs, {}, static_cast<double>(count));
    services.logger.write(LogLevel::warn, "recovered the jobs of a dead server",
                          services.logger.fields().text("server", holder).integer("count", count));
  }
  if (failure) std::rethrow_exception(failure);
  return std::min<Duration>(500ms, services.options.heartbeat_timeout / 10);
}

Duration look_for_parked_jobs(Services& services) {
  constexpr std::size_t most_lots = 500;
  const auto policy = services.policy.current();
  const auto queues = services.queues();
  Duration rest = 200ms;
  if (!policy || services.floor.is_quiet()) return rest;
  for (const store::ParkedClass& parked : store::parked_classes(services.store)) {
    if (std::ranges::find(*queues, parked.queue, &QueueOption::name) == queues->end() ||
        policy->rules_for(parked.queue, parked.class_name).paused_by) {
      continue;
    }
    const std::vector<store::Lot> lots = store::lots_to_try(services.store, parked, most_lots);
    if (!lots.empty()) services.floor.notice(lots);
    if (lots.size() == most_lots) rest = 20ms;
  }
  return rest;
}

void refuse_ruby_queues(Services& services) {
  const auto conflicts = ruby_conflicts(services);
  if (!conflicts.empty()) throw ConfigError{"refusing to start: " + conflicts.begin()->second};
}

Duration give_up_ruby_queues(Services& services) {
  for (const auto& [queue, explanation] : ruby_conflicts(services)) {
    services.stop_serving(queue);
    services.logger.write(LogLevel::error, "giving up a queue: " + explanation);
  }
  return 2s;
}

}  // namespace interlock::server
