#include "store/editing.hpp"

#include <algorithm>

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

/// A list that is turned to bring its middle within reach.
class Turn {
 public:
  Turn(Store& store, const std::string& key) : store_{store}, key_{key} {}

  void advance(std::int64_t count, std::int64_t step) {
    if (turned_ == 0) newest_ = store_.database.call(Command{"LINDEX", key_, 0}).text;
    step_ = step;
    turned_ += rotate(count, false);
  }

  /// Goes on until the newest job is on the left again.
  void complete() {
    if (turned_ == 0) return;
    const std::int64_t length = list_length(store_, key_);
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
      const std::int64_t done = store_.database.call(call).integer;
      moved += done;
      if (done < asked) break;
    }
    return moved;
  }

  Store& store_;
  const std::string& key_;
  std::string newest_;
  std::int64_t turned_ = 0;
  std::int64_t step_ = 1;
};

}  // namespace

std::int64_t delete_from_set(Store& store, SortedSet set,
                             std::span<const std::string_view> payloads) {
  ScriptCall call{scripts::delete_members};
  call.keys(key_of(store.keys, set));
  add_jobs(call, store.keys, payloads);
  return store.database.call(call).integer;
}

// From the newest end, where servers change no index. A push only shifts jobs that were not yet
// looked at further along, so none is skipped.
void delete_from_list(Store& store, const std::string& key,
                      const std::function<bool(std::string_view)>& doomed,
                      const std::function<void(std::int64_t)>& deleted) {
  Turn turn{store, key};
  PageSize page;
  for (std::int64_t index = 0;;) {
    const redis::Reply jobs =
        store.database.call(Command{"LRANGE", key, index, index + page.get() - 1});
    const std::int64_t count = std::ssize(jobs.elements);
    if (count == 0) break;
    page.learn_from(jobs);
    std::vector<std::string_view> payloads;
    for (const redis::Reply& job : jobs.elements) {
      if (doomed(job.text)) payloads.push_back(job.text);
    }

    std::int64_t gone = 0;
    if (!payloads.empty()) {
      if (index > reach && list_length(store, key) - index > reach) {
        turn.advance(std::exchange(index, 0), 2 * page.get());
      }
      ScriptCall call{scripts::delete_elements};
      call.keys(key).add(index, index + 2 * count - 1);
      add_jobs(call, store.keys, payloads);
      gone = store.database.call(call).integer;
      deleted(gone);
    }
    index += std::max<std::int64_t>(count - gone, 0);
  }
  turn.complete();
}

std::int64_t reschedule(Store& store, std::span<const Rescheduling> jobs) {
  Command call{scripts::reschedule};
  call.keys(store.keys.schedule());
  for (const Rescheduling& job : jobs) call.add(job.member, epoch_seconds(job.due), job.payload);
  return store.database.call(call).integer;
}

void restore(Store& store, std::span<const Restoration> jobs) {
  const Keyspace& keys = store.keys;
  ScriptCall call{scripts::push};
  call.keys(keys.queues(), keys.duplicate_count());
  for (const Restoration& job : jobs) {
    call.add_claim(keys, std::nullopt);
    call.add(call.position_of(job.set ? key_of(keys, *job.set) : keys.queue(job.queue)),
             job.set ? job.score : "", job.queue, job.payload);
  }
  store.database.call(call);
}

}  // namespace interlock::store
