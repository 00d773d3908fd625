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

Duration QueueCheck::step() {
  wrong_types_.report(find_wrong_types());
  // Whoever names the queues has chosen to share them.
  if (services_.options.queues.empty()) {
    left_to_ruby_.report(yield_to_ruby());
  } else {
    left_to_others_.report(look_into_left_queues());
  }
  services_.peers.refresh(services_.store, services_.clock.now());
  return std::chrono::seconds{1};
}

HealthChecks::Causes QueueCheck::yield_to_ruby() {
  HealthChecks::Causes findings;
  const auto ruby = store::read_ruby_processes(services_.store, services_.clock.now());
  for (const QueueOption& queue : services_.queues.all()) {
    const auto rival = std::ranges::find_if(ruby, [&](const store::Process& process) {
      return process.info.serves(queue.name) && !process.status.quiet;
    });
    if (rival == ruby.end()) {
      services_.queues.take_back(queue.name);
      continue;
    }
    services_.queues.leave(queue.name);
    findings[taking_from(queue.name)] = fmt::format(
        "the Ruby process {} serves it too, and would fail the jobs of this program; give the "
        "workers a queue of their own, or name the queue (-q {}) to share it",
        printable(rival->info.identity), queue.name);
  }
  return findings;
}

HealthChecks::Causes QueueCheck::look_into_left_queues() {
  HealthChecks::Causes findings;
  const bool has_workers = !registry_of(services_.workers).definitions.empty();
  if (services_.queues.current()->size() == services_.queues.all().size()) return findings;
  for (const QueueOption& queue : services_.queues.all()) {
    if (services_.queues.takes_from(queue.name)) continue;
    if (!has_workers) {
      findings[taking_from(queue.name)] = "this program has no workers";
    } else if (holds_a_known_class(queue.name)) {
      services_.queues.take_back(queue.name);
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
    return payload && services_.workers.find(payload->class_name()) != nullptr;
  };
  return std::ranges::any_of(reachable_partitions(), [&](const store::Partition* partition) {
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
  std::vector<std::string> queues;
  for (const QueueOption& queue : services_.queues.all()) queues.push_back(queue.name);
  for (const store::WrongType& key : store::find_wrong_types(reachable_partitions(), queues)) {
    findings["use the key " + in_quotes(key.key)] =
        "it " + key.describe() + "; rename or delete it";
  }
  return findings;
}

// The heartbeat reports the others, and waiting for them would hold up these.
store::Partitions QueueCheck::reachable_partitions() {
  store::Partitions partitions;
  for (const PartitionState* source : services_.floor.partitions()) {
    if (source->contact.is_in_touch())
      partitions.push_back(&services_.store.partition(source->keys));
  }
  return partitions;
}

}  // namespace interlock::server
