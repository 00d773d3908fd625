#include "server/maintenance/queue_check.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "job/payload.hpp"
#include "server/worker_registry.hpp"
#include "store/inspect/key_types.hpp"
#include "store/inspect/list_reader.hpp"
#include "store/inspect/queues.hpp"
#include "support/text.hpp"

namespace interlock::server {
namespace {

std::string taking_from(std::string_view queue) {
  return "take jobs from the queue " + in_quotes(queue);
}

}  // namespace

void QueueCheck::step() {
  wrong_types_.report(find_wrong_types());
  // Whoever names the queues has chosen to share them.
  if (options_.queues.empty()) {
    left_to_ruby_.report(yield_to_ruby());
  } else {
    left_to_others_.report(look_into_left_queues());
  }
}

HealthChecks::Causes QueueCheck::yield_to_ruby() {
  HealthChecks::Causes findings;
  const auto ruby = store::read_ruby_processes(store_, clock_.now());
  for (const QueueOption& queue : queues_.all()) {
    const auto rival = std::ranges::find_if(ruby, [&](const store::Process& process) {
      return process.info.serves(queue.name) && !process.status.quiet;
    });
    if (rival == ruby.end()) {
      queues_.take_back(queue.name);
      continue;
    }
    queues_.leave(queue.name);
    findings[taking_from(queue.name)] = fmt::format(
        "the Ruby process {} serves it too, and would fail the jobs of this program; give the "
        "workers a queue of their own, or name the queue (-q {}) to share it",
        printable(rival->info.identity), queue.name);
  }
  return findings;
}

HealthChecks::Causes QueueCheck::look_into_left_queues() {
  HealthChecks::Causes findings;
  const bool has_workers = !registry_of(workers_).definitions.empty();
  if (queues_.current()->size() == queues_.all().size()) return findings;
  for (const QueueOption& queue : queues_.all()) {
    if (queues_.takes_from(queue.name)) continue;
    if (!has_workers) {
      findings[taking_from(queue.name)] = "this program has no workers";
    } else if (holds_a_known_class(queue.name)) {
      queues_.take_back(queue.name);
    } else {
      findings[taking_from(queue.name)] =
          "no worker here declares it, and its jobs are of classes that this program does not have";
    }
  }
  return findings;
}

bool QueueCheck::holds_a_known_class(const std::string& queue) {
  const auto is_known = [&](const std::string& text) {
    const std::optional<job::Payload> payload = job::Payload::try_parse(text);
    return payload && workers_.find(payload->class_name()) != nullptr;
  };
  return std::ranges::any_of(partitions_.reachable(store_), [&](const store::Partition* partition) {
    if (!partition->keys.holds(queue)) return false;
    const std::string key = partition->keys.queue(queue);
    const std::int64_t length = store::queue_lengths(partition->database, {&key, 1}).front();
    if (length == 0) return false;
    if (std::ranges::any_of(store::newest_page(partition->database, key), is_known)) return true;
    // Each look goes one page further from the oldest job, and in the end starts again.
    std::int64_t& skip = looked_at_[key];
    if (skip >= length) skip = 0;
    const std::vector<std::string> page = store::ListReader{*partition, key, skip}.next();
    skip += std::ssize(page);
    return std::ranges::any_of(page, is_known);
  });
}

HealthChecks::Causes QueueCheck::find_wrong_types() {
  HealthChecks::Causes findings;
  for (const store::WrongType& key :
       store::find_wrong_types(partitions_.reachable(store_), queues_.names())) {
    findings.insert(activity_and_cause(key));
  }
  return findings;
}

}  // namespace interlock::server
