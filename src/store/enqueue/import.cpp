#include "store/enqueue/import.hpp"

#include <array>
#include <chrono>

#include "store/inspect/page_size.hpp"
#include "store/script_call.hpp"
#include "store/scripts.hpp"
#include "store/shards.hpp"
#include "support/random.hpp"

namespace interlock::store {
namespace {

using redis::Command;
using std::chrono::days;
using std::chrono::seconds;

constexpr seconds unfinished_lifetime = days{7};
constexpr seconds finished_lifetime = days{1};
/// The record names the run, so it must be the first to go.
constexpr seconds progress_lifetime = unfinished_lifetime + days{1};
constexpr seconds cursor_lifetime = days{30};

/// The last arguments for a job in import.lua.
void add_restored_traces(ScriptCall& call, const Keyspace& keys, const Restoration& job) {
  const Traces& traces = job.traces;
  const bool has_any = !traces.key_value.empty() || !traces.cursor.empty();
  const auto payload = has_any ? job::Payload::try_parse(job.payload) : std::nullopt;
  const auto key = payload ? job::DeduplicationKey::of(*payload) : std::nullopt;
  if (key && !traces.key_value.empty()) {
    call.add(call.position_of_new(keys.deduplication(key->name)), traces.key_value,
             traces.key_milliseconds);
  } else {
    call.add(0);
  }
  if (payload && !traces.cursor.empty()) {
    call.add(call.position_of_new(keys.cursor(payload->jid())), cursor_lifetime.count(),
             2 * traces.cursor.size());
    for (const auto& [name, value] : traces.cursor) call.add(name, value);
  } else {
    call.add(0);
  }
}

}  // namespace

std::optional<EarlierImport> find_import(Store& store, const std::string& digest) {
  const redis::Reply record = store.database.call(
      Command{"HMGET", store.home().keys.import_run(digest), "run", "finished", "again"});
  if (record[0].is_nil()) return std::nullopt;
  EarlierImport earlier{.is_finished = !record[1].is_nil(), .is_again = record[2].text == "1"};
  const auto read_count = [&](const Keyspace& keys) {
    return Command{"HGET", keys.import_progress(record[0].text), "jobs"};
  };
  for (const redis::Reply& count : ask_each(partitions_of(store), read_count)) {
    earlier.added += static_cast<std::int64_t>(count.number());
  }
  return earlier;
}

Import::Import(Store& store, const std::string& digest, bool again)
    : store_{store}, record_{store.home().keys.import_run(digest)} {
  Command begin{scripts::begin_import};
  begin.keys(record_).add(random_hex(8), again, unfinished_lifetime.count());
  const redis::Reply run = store.database.call(begin);
  run_ = run[0].text;
  is_finished_ = run[1].integer == 1;

  const Partitions partitions = partitions_of(store);
  const auto read_progress = [&](const Keyspace& keys) {
    return Command{"HMGET", keys.import_progress(run_), "last", "jobs"};
  };
  for (std::size_t index = 0; const redis::Reply& progress : ask_each(partitions, read_progress)) {
    last_numbers_[partitions[index++]] = static_cast<std::int64_t>(progress[0].number());
    added_before_ += static_cast<std::int64_t>(progress[1].number());
  }
}

std::int64_t Import::add(std::span<const Restoration> jobs) {
  std::map<const Partition*, ScriptCall> calls;
  for (const Restoration& job : jobs) {
    const auto turn = static_cast<unsigned>(number_++ / PageSize::most_jobs);
    const Partition& partition = partition_for(job, turn);
    if (number_ <= last_numbers_[&partition]) continue;
    const Keyspace& keys = partition.keys;
    const auto [entry, is_new] = calls.try_emplace(&partition, scripts::import);
    ScriptCall& call = entry->second;
    if (is_new) call.keys(keys.import_progress(run_), keys.queues()).add(progress_lifetime.count());
    call.add(number_, call.position_of(job.set ? key_of(keys, *job.set) : keys.queue(job.queue)),
             job.score, job.queue, job.payload);
    add_restored_traces(call, keys, job);
  }
  if (calls.empty()) return 0;
  std::vector<Command> commands;
  commands.reserve(calls.size());
  for (auto& [partition, call] : calls) commands.push_back(std::move(call));
  std::int64_t added = 0;
  for (const redis::Reply& count : store_.database.call(commands)) added += count.integer;
  return added;
}

void Import::finish() {
  store_.database.call(std::array{Command{"HSET", record_, "finished", 1},
                                  Command{"EXPIRE", record_, finished_lifetime.count()}});
}

const Partition& Import::partition_for(const Restoration& job, unsigned turn) {
  if (!store_.database.is_cluster()) return store_.home();
  const auto payload = job::Payload::try_parse(job.payload);
  std::string_view queue = job.queue;
  if (job.set) queue = payload && !payload->queue().empty() ? payload->queue() : "default";
  const auto key = payload ? job::DeduplicationKey::of(*payload) : std::nullopt;
  return store_.partition(queue, choose_shard(shards_of(queue), key, turn));
}

// The number from when the import first met the queue, whatever it has been changed to since.
int Import::shards_of(std::string_view queue) {
  if (const auto known = shards_.find(queue); known != shards_.end()) return known->second;
  const std::string field = std::string{"shards "}.append(queue);
  const std::vector<redis::Reply> replies = store_.database.call(
      std::array{Command{"HSETNX", record_, field, enlist_queue(store_, queue).in_use},
                 Command{"HGET", record_, field},
                 Command{"EXPIRE", record_, unfinished_lifetime.count(), "NX"}});
  return shards_[std::string{queue}] = static_cast<int>(replies[1].number());
}

}  // namespace interlock::store
