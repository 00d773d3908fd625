#include "store/editing.hpp"

#include <algorithm>
#include <map>

#include "store/browsing.hpp"
#include "store/script_call.hpp"
#include "store/scripts.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using redis::Command;

/// How far from an end LREM reaches in about a millisecond.
constexpr std::int64_t reach = 20'000;

/// The arguments that `read_traces` in shared/forget.lua reads, after each payload.
void add_jobs(ScriptCall& call, const Keyspace& keys, std::span<const std::string_view> payloads) {
  for (const std::string_view text : payloads) {
    const auto payload = job::Payload::try_parse(text);
    call.add(text);
    call.add_claim(keys, payload ? job::DeduplicationKey::of(*payload) : std::nullopt);
    const bool has_jid = payload && !payload->jid().empty();
    call.add(has_jid ? call.position_of_new(keys.cursor(payload->jid())) : 0);
  }
}

const Partition& partition_for(Router& router, const Restoration& job, unsigned turn) {
  if (!router.store.database.is_cluster()) return router.store.home();
  const auto payload = job::Payload::try_parse(job.payload);
  std::string_view queue = job.queue;
  if (job.set) queue = payload && !payload->queue().empty() ? payload->queue() : "default";
  return router.route(queue, payload ? job::DeduplicationKey::of(*payload) : std::nullopt, turn);
}

/// A list that is turned to bring its middle within reach.
class Turn {
 public:
  Turn(const Partition& partition, const std::string& key) : partition_{partition}, key_{key} {}

  void advance(std::int64_t count, std::int64_t step) {
    if (turned_ == 0) newest_ = partition_.database.call(Command{"LINDEX", key_, 0}).text;
    step_ = step;
    turned_ += rotate(count, false);
  }

  /// Goes on until the newest job is on the left again.
  void complete() {
    if (turned_ == 0) return;
    const std::int64_t length = list_length(partition_, key_);
    rotate(length - turned_, false);
    // Short by as many jobs as servers took meanwhile.
    rotate(length, true);
  }

 private:
  std::int64_t rotate(std::int64_t count, bool until_newest) {
    std::int64_t moved = 0;
    while (moved < count) {
      const std::int64_t asked = std::min(count - moved, step_);
      Command call{scripts::rotate};
      call.keys(key_).add(asked);
      if (until_newest) call.add(newest_);
      const std::int64_t done = partition_.database.call(call).integer;
      moved += done;
      if (done < asked) break;
    }
    return moved;
  }

  const Partition& partition_;
  const std::string& key_;
  std::string newest_;
  std::int64_t turned_ = 0;
  std::int64_t step_ = 1;
};

}  // namespace

std::int64_t delete_from_set(const Partition& partition, SortedSet set,
                             std::span<const std::string_view> payloads) {
  ScriptCall call{scripts::delete_members};
  call.keys(key_of(partition.keys, set));
  add_jobs(call, partition.keys, payloads);
  return partition.database.call(call).integer;
}

// From the newest end, where servers change no index. A push only shifts jobs that were not yet
// looked at further along, so none is skipped.
void delete_from_list(const Partition& partition, const std::string& key,
                      const std::function<bool(std::string_view)>& doomed,
                      const std::function<void(std::int64_t)>& deleted) {
  Turn turn{partition, key};
  PageSize page;
  for (std::int64_t index = 0;;) {
    const redis::Reply jobs =
        partition.database.call(Command{"LRANGE", key, index, index + page.get() - 1});
    const std::int64_t count = std::ssize(jobs.elements);
    if (count == 0) break;
    page.learn_from(jobs);
    std::vector<std::string_view> payloads;
    for (const redis::Reply& job : jobs.elements) {
      if (doomed(job.text)) payloads.push_back(job.text);
    }

    std::int64_t gone = 0;
    if (!payloads.empty()) {
      if (index > reach && list_length(partition, key) - index > reach) {
        turn.advance(std::exchange(index, 0), 2 * page.get());
      }
      ScriptCall call{scripts::delete_elements};
      call.keys(key).add(index, count);
      add_jobs(call, partition.keys, payloads);
      gone = partition.database.call(call).integer;
      deleted(gone);
    }
    index += std::max<std::int64_t>(count - gone, 0);
  }
  turn.complete();
}

std::int64_t reschedule(const Partition& partition, std::span<const Rescheduling> jobs) {
  Command call{scripts::reschedule};
  call.keys(partition.keys.schedule());
  for (const Rescheduling& job : jobs) call.add(job.member, epoch_seconds(job.due), job.payload);
  return partition.database.call(call).integer;
}

void restore(Router& router, std::span<const Restoration> jobs) {
  const unsigned turn = router.next_turn();
  std::map<const Partition*, ScriptCall> calls;
  for (const Restoration& job : jobs) {
    const Partition& partition = partition_for(router, job, turn);
    const Keyspace& keys = partition.keys;
    const auto [entry, is_new] = calls.try_emplace(&partition, scripts::push);
    ScriptCall& call = entry->second;
    if (is_new) call.keys(keys.queues(), keys.duplicate_count());
    call.add_claim(keys, std::nullopt);
    call.add(call.position_of(job.set ? key_of(keys, *job.set) : keys.queue(job.queue)),
             job.set ? job.score : "", job.queue, job.payload);
  }
  std::vector<Command> commands;
  commands.reserve(calls.size());
  for (auto& [partition, call] : calls) commands.push_back(std::move(call));
  router.store.database.call(commands);
}

}  // namespace interlock::store
