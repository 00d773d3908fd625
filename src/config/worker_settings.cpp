// The `workers:` section.

#include <algorithm>

#include "config/configuration.hpp"
#include "config/setting_node.hpp"
#include "server/execute/command_worker.hpp"
#include "server/worker_registry.hpp"
#include "support/spelling.hpp"

namespace interlock::config {
namespace {

/// One wait for every retry, or a list whose last wait repeats.
Backoff read_backoff(const Setting& value) {
  std::vector<Duration> waits;
  for (const Setting& wait : value.elements()) waits.push_back(wait.duration());
  if (waits.empty()) value.refuse("expected at least one duration");
  return [waits](int retry_count, const std::exception&) {
    return waits[std::min<std::size_t>(retry_count, waits.size() - 1)];
  };
}

void read_deduplication(const Setting& section, Deduplication& deduplication) {
  if (const auto value = section.is_map() ? section["strategy"] : section) {
    deduplication.strategy = value.parsed([](std::string_view word) {
      return static_cast<Deduplication::Strategy>(
          choose(word, {"none", "until_executing", "until_executed", "reschedule_once"}));
    });
  }
  if (!section.is_map()) return;
  if (const auto value = section["including_scheduled"]) {
    deduplication.including_scheduled = value.boolean();
  }
  if (const auto value = section["ttl"]) deduplication.ttl = value.duration();
}

void read_limit(const Setting& section, Limit& limit) {
  if (const auto value = section["concurrency"]) limit.concurrency = int(value.integer(1));
  if (const auto value = section["rate"]) limit.rate = value.rate();
  if (const auto value = section["key_argument"]) limit.key_argument = value.integer();
}

void read_failure_options(const Setting& entry, WorkerOptions& options) {
  if (const auto value = entry["retry"]) options.retry = read_retry(value);
  if (const auto value = entry["retry_queue"]) options.retry_queue = ruby_text(value);
  if (const auto value = entry["retry_for"]) options.retry_for = value.duration();
  if (const auto value = entry["backoff"]) options.backoff = read_backoff(value);
  if (const auto value = entry["dead"]) options.dead = value.boolean();
  if (const auto value = entry["backtrace"]) {
    options.backtrace = value.is_boolean() ? Backtrace{value.boolean()}
                                           : Backtrace{static_cast<int>(value.integer())};
  }
  if (const auto value = entry["timeout"]) options.timeout = value.duration();
}

void read_options(const Setting& entry, WorkerOptions& options) {
  read_failure_options(entry, options);
  read_deduplication(entry["deduplication"], options.deduplication);
  read_limit(entry["limit"], options.limit);
  if (const auto value = entry["queue"]) options.queue = ruby_text(value);
  if (const auto value = entry["active_job"]) options.active_job = value.boolean();
  if (const auto value = entry["idempotent"]) options.idempotent = value.boolean();
  if (const auto value = entry["pause_strategy"]) options.pause_strategy = ruby_text(value);
  if (const auto value = entry["writes_to_clickhouse"]) {
    options.writes_to_clickhouse = value.boolean();
  }
  if (const auto value = entry["time_budget"]) options.time_budget = value.duration();
  if (const auto value = entry["tags"]) options.tags = ruby_texts(value);
  if (const auto value = entry["urgency"]) options.urgency = ruby_text(value);
  if (const auto value = entry["feature_category"]) options.feature_category = ruby_text(value);
  if (const auto value = entry["loggable_arguments"]) {
    options.loggable_arguments.clear();
    for (const Setting& position : value.elements()) {
      options.loggable_arguments.push_back(position.integer());
    }
  }
}

std::optional<server::CommandWorker> read_command(const Setting& entry) {
  const Setting command = entry["command"];
  const Setting directory = entry["directory"];
  const Setting environment = entry["env"];
  const Setting kill_after = entry["kill_after"];
  if (!command && !directory && !environment && !kill_after) return std::nullopt;

  server::CommandWorker worker{.process = {.argv = entry.required("command").texts()}};
  const std::vector<std::string>& words = worker.process.argv;
  if (words.empty() || words[0].empty() ||
      (!command.is_list() && words[0].find(' ') != std::string::npos)) {
    command.refuse("expected a list of words, such as [bin/resize, --small]; no shell splits it");
  }
  if (directory) worker.process.directory = directory.text();
  for (const Setting& variable : environment.members()) {
    worker.process.environment[variable.key()] = variable.text();
  }
  if (kill_after) worker.kill_after = kill_after.duration();
  return worker;
}

}  // namespace

Retry read_retry(const Setting& value) {
  return value.is_boolean() ? Retry{value.boolean()} : Retry{static_cast<int>(value.integer())};
}

void read_workers(const Setting& section, std::span<const Extension> extensions,
                  Configuration& configuration) {
  for (const Setting& entry : section.members()) {
    const WorkerDefinition* compiled = configuration.workers.find(entry.key());
    WorkerDefinition worker =
        compiled != nullptr ? *compiled : WorkerDefinition{entry.key(), {}, {}};
    WorkerOptions declared = worker.options;
    // Its code is elsewhere, and whichever queue that declares, the file's replaces it.
    if (compiled == nullptr && entry["queue"]) declared.queue.clear();
    if (auto command = read_command(entry)) {
      if (compiled != nullptr) entry.refuse("this worker is compiled in, so it takes no command");
      worker.perform = std::move(*command);
      worker.runs_in_child = true;
    }
    read_options(entry, worker.options);
    for (const Extension& extension : extensions) {
      for (const auto& [key, apply] : extension.worker_options) {
        if (const auto value = entry[key]) apply(value, worker);
      }
    }
    // A misspelt key is the likeliest cause of any complaint below.
    entry.refuse_unknown_keys();

    entry.blaming([&] {
      if (worker.perform) {
        configuration.workers.remove(worker.name).add(worker);
      } else {
        Workers{}.add(worker);  // Checks the options.
        configuration.foreign_classes.emplace(worker.name, worker.options);
      }
    });
    registry_of(configuration.workers)
        .note_configured(worker.name, declared, *configuration.options_for(worker.name));
  }
}

}  // namespace interlock::config
