#include "store/editing.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "store/list_reader.hpp"
#include "store/push_call.hpp"
#include "store/script_call.hpp"
#include "store/scripts.hpp"
#include "support/text.hpp"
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
    if (!newest_) newest_ = partition_.database.call(Command{"LINDEX", key_, 0}).text;
    step_ = step;
    rotate(count, false);
  }

  /// Goes on until the newest job is on the left again.
  void complete() {
    if (!newest_) return;
    const std::int64_t length = list_length(partition_, key_);
    rotate(length - turned_, false);
    // Short by as many jobs as servers took meanwhile.
    rotate(length, true);
  }

  void complete_after(const std::exception& cause) {
    try {
      complete();
    } catch (const Error&) {
      throw Error{fmt::format("{}; {} is left out of order, with up to {} newer jobs at its front",
                              cause.what(), in_quotes(key_), turned_ + step_)};
    }
  }

 private:
  void rotate(std::int64_t count, bool until_newest) {
    for (const std::int64_t goal = turned_ + count; turned_ < goal;) {
      const std::int64_t asked = std::min(goal - turned_, step_);
      Command call{scripts::rotate};
      call.keys(key_).add(asked);
      if (until_newest) call.add(newest_.value_or(""));
      const std::int64_t done = partition_.database.call(call).integer;
      turned_ += done;
      if (done < asked) break;
    }
  }

  const Partition& partition_;
  const std::string& key_;
  /// Set once the turn has begun.
  std::optional<std::string> newest_;
  std::int64_t turned_ = 0;
  std::int64_t step_ = 1;
};

/// Goes through a list from the newest end, where servers change no index, and reads no more jobs
/// than the list had at first.
class Sweep {
 public:
  Sweep(const Partition& partition, const std::string& key, Turn& turn)
      : partition_{partition}, key_{key}, turn_{turn} {
    step({}, page_.get());
    unread_ = length_ - std::ssize(stretch_);
  }

  /// Empty at the end.
  std::span<const redis::Reply> stretch() const { return stretch_; }

  /// Deletes these jobs of the stretch, and moves on. Returns how many were still there.
  std::int64_t advance(std::span<const std::string_view> payloads) {
    if (!payloads.empty() && index_ > reach && length_ - index_ > reach) {
      turn_.advance(std::exchange(index_, 0), 2 * page_.get());
    }
    const auto [deleted, kept_place] = step(payloads, std::min(unread_, page_.get()));
    // Any job from here on may be one that is still to be read.
    if (!kept_place && fresh_starts_-- > 0) unread_ = length_ - index_;
    unread_ -= std::ssize(stretch_);
    return deleted;
  }

 private:
  struct Outcome {
    std::int64_t deleted;
    bool kept_place;
  };

  Outcome step(std::span<const std::string_view> payloads, std::int64_t to_read) {
    ScriptCall call{scripts::delete_elements};
    call.keys(key_).add(length_, index_, std::ssize(stretch_),
                        stretch_.empty() ? "" : stretch_.front().text, to_read);
    add_jobs(call, partition_.keys, payloads);
    redis::Reply reply = partition_.database.call(call);
    length_ = reply[2].integer;
    index_ = reply[3].integer;
    if (!reply[4].elements.empty()) page_.learn_from(reply[4]);
    stretch_ = std::move(reply.elements[4].elements);
    return {reply[0].integer, reply[1].integer == 1};
  }

  const Partition& partition_;
  const std::string& key_;
  Turn& turn_;
  PageSize page_;
  std::vector<redis::Reply> stretch_;
  /// Of the stretch and of the list, at the last step.
  std::int64_t index_ = 0;
  std::int64_t length_ = 0;
  std::int64_t unread_ = 0;
  int fresh_starts_ = 10;
};

}  // namespace

std::int64_t delete_from_set(const Partition& partition, SortedSet set,
                             std::span<const std::string_view> payloads) {
  ScriptCall call{scripts::delete_members};
  call.keys(key_of(partition.keys, set));
  add_jobs(call, partition.keys, payloads);
  return partition.database.call(call).integer;
}

std::optional<Time> last_time_in(const Partitions& partitions, SortedSet set) {
  const auto read_last = [&](const Keyspace& keys) {
    return Command{"ZRANGE", key_of(keys, set), -1, -1, "WITHSCORES"};
  };
  std::optional<Time> last;
  for (const redis::Reply& job : ask_each(partitions, read_last)) {
    if (job.elements.empty()) continue;
    const Time time = from_epoch_seconds(job[1].number());
    last = std::max(last.value_or(time), time);
  }
  return last;
}

void delete_from_list(const Partition& partition, const std::string& key,
                      const std::function<bool(std::string_view)>& doomed,
                      const std::function<void(std::int64_t)>& deleted,
                      const std::function<bool()>& wants_more) {
  Turn turn{partition, key};
  try {
    for (Sweep sweep{partition, key, turn}; !sweep.stretch().empty() && wants_more();) {
      std::vector<std::string_view> payloads;
      for (const redis::Reply& job : sweep.stretch()) {
        if (doomed(job.text)) payloads.push_back(job.text);
      }
      const std::int64_t gone = sweep.advance(payloads);
      if (!payloads.empty()) deleted(gone);
    }
    turn.complete();
  } catch (const std::exception& cause) {
    turn.complete_after(cause);
    throw;
  }
}

std::int64_t reschedule(const Partition& partition, std::span<const Rescheduling> jobs) {
  Command call{scripts::reschedule};
  call.keys(partition.keys.schedule());
  for (const Rescheduling& job : jobs) call.add(job.member, epoch_seconds(job.due), job.payload);
  return partition.database.call(call).integer;
}

void restore(Router& router, std::span<const Restoration> jobs) {
  const unsigned turn = router.next_turn();
  std::map<const Partition*, PushCall> calls;
  for (const Restoration& job : jobs) {
    const Partition& partition = partition_for(router, job, turn);
    const Keyspace& keys = partition.keys;
    PushCall& call = calls.try_emplace(&partition, scripts::push, keys).first->second;
    call.add_payload(job.payload, job.queue,
                     job.set ? key_of(keys, *job.set) : keys.queue(job.queue),
                     job.set ? job.score : "");
  }
  std::vector<Command> commands;
  commands.reserve(calls.size());
  for (auto& [partition, call] : calls) commands.push_back(std::move(call));
  router.store.database.call(commands);
}

}  // namespace interlock::store
