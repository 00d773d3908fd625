#include "store/inflight/ack.hpp"

#include <algorithm>
#include <ranges>

#include "store/script_call.hpp"
#include "store/scripts.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using Entry = Ack::Entry;
using Destination = Transition::Destination;

/// Jobs of one in-flight list that one command moves.
struct Group {
  Destination destination;
  const ParkedQueue* parked_queue;
  std::vector<Entry> entries{};
};

std::vector<Group> group_moves(const Ack& ack) {
  std::vector<Group> groups;
  for (const Entry& entry : ack.entries) {
    if (entry.transition == nullptr || entry.transition->destination == Destination::nowhere)
      continue;
    const ParkedQueue* parked_queue = entry.transition->parked_queue.get();
    const auto found = std::find_if(groups.rbegin(), groups.rend(), [&](const Group& group) {
      return group.destination == entry.transition->destination &&
             (group.parked_queue == parked_queue ||
              (group.parked_queue != nullptr && parked_queue != nullptr &&
               *group.parked_queue == *parked_queue));
    });
    Group& group = found != groups.rend()
                       ? *found
                       : groups.emplace_back(Group{entry.transition->destination, parked_queue});
    group.entries.push_back(entry);
  }
  // Should a step fail, those before it run again, and only ZADD is harmless to repeat.
  std::ranges::stable_sort(groups, std::greater{}, &Group::destination);
  return groups;
}

/// Writes the arguments of shared/acknowledge.lua.
class Encoder {
 public:
  Encoder(ScriptCall& call, const Keyspace& keys, std::string_view owner)
      : call_{call}, keys_{keys}, owner_{owner} {}

  /// `wanted` picks the moves. With `last`, this is the in-flight list's last mention in the call.
  void add(const Ack& ack, const auto& wanted, bool last) {
    std::vector<Group> groups = group_moves(ack);
    std::erase_if(groups, [&](const Group& group) { return !wanted(group.destination); });
    if (groups.empty() && !last) return;

    std::size_t acked_before = ack.acked_before;
    if (last && acked_before > 0) {
      acked_before += std::ranges::count_if(ack.entries, [](const Entry& entry) {
        return entry.transition != nullptr && entry.transition->destination == Destination::front;
      });
    }

    std::size_t steps = 0;
    for (const Group& group : groups) steps += step_count(group);
    for (const Entry& entry : ack.entries) {
      if (last && entry.transition != nullptr) {
        steps += entry.transition->effects.size();
      }
    }
    call_.add(call_.position_of(keys_.in_flight(owner_, ack.list)), ack.list, acked_before, steps);
    for (Group& group : groups) add_move(group, ack.queue);
    if (!last) {
      add_marks(groups);
      return;
    }
    for (const Entry& entry : ack.entries) {
      if (entry.transition == nullptr) continue;
      for (const Effect& effect : entry.transition->effects) {
        std::visit([&](const auto& each) { add_effect(each, entry, ack.queue); }, effect);
      }
    }
    if (ack.ends_list) {
      call_.add(-1);
    } else {
      add_marks(std::span{&ack, 1});
    }
  }

 private:
  static std::size_t step_count(const Group& group) {
    if (group.destination > Destination::back) return 1;
    return (group.parked_queue != nullptr ? 3 : 2) +
           (group.destination == Destination::front ? 1 : 0);
  }

  void begin_step(std::string_view command, std::size_t key, int width,
                  std::ranges::sized_range auto&& entries) {
    std::string indexes;
    for (const Entry& entry : entries) (indexes += std::to_string(entry.index)) += ' ';
    call_.add(command, key, width, std::ranges::size(entries), indexes);
  }

  /// A step that is harmless to repeat, and so runs whether or not any job was acknowledged.
  void add_bookkeeping(std::string_view command, const std::string& key, const auto&... words) {
    call_.add(command, call_.position_of(key), sizeof...(words), 1, "", words...);
  }

  void add_move(Group& group, std::string_view queue) {
    std::vector<Entry>& entries = group.entries;
    if (group.destination > Destination::back) {
      // Redis inserts faster along one path through its skip list.
      std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.transition->score; });
      begin_step("ZADD", call_.position_of(sorted_set(group.destination)), 2, entries);
      for (const auto& [index, transition] : entries)
        call_.add(epoch_seconds(transition->score), transition->payload);
      return;
    }
    if (group.parked_queue != nullptr) {
      add_bookkeeping("SADD", keys_.parked_classes(), group.parked_queue->parked_class.id());
      add_bookkeeping("ZADD", keys_.parked_queues(group.parked_queue->parked_class), 0,
                      group.parked_queue->name);
    } else {
      add_bookkeeping("SADD", keys_.queues(), queue);
    }
    const std::string list = group.parked_queue != nullptr ? keys_.parked_queue(*group.parked_queue)
                                                           : keys_.queue(queue);
    if (group.destination == Destination::front) {
      add_bookkeeping("returned", keys_.returned_jobs(list), entries.size());
      std::ranges::reverse(entries);
    }
    begin_step(group.destination == Destination::front ? "RPUSH" : "LPUSH", call_.position_of(list),
               1, entries);
    for (const auto& [index, transition] : entries) call_.add(transition->payload);
  }

  void add_effect(const FreeKey& effect, const Entry& entry, std::string_view queue) {
    const auto& [key, rerun] = effect;
    begin_step("free", call_.position_of_new(keys_.deduplication(key.name)), rerun ? 5 : 1,
               std::span{&entry, 1});
    call_.add(key.jid);
    if (!rerun) return;
    call_.add(call_.position_of(keys_.queue(queue)), rerun->payload, rerun->jid,
              std::max<std::int64_t>(to_milliseconds(key.ttl), 1));
  }

  void add_effect(const DeleteCursor& effect, const Entry& entry, std::string_view /*queue*/) {
    begin_step("DEL", call_.position_of_new(keys_.cursor(effect.jid)), 0, std::span{&entry, 1});
  }

  void add_marks(const auto& parts) {
    std::size_t count = 0;
    for (const auto& part : parts) count += part.entries.size();
    call_.add(count);
    for (const auto& part : parts) {
      for (const Entry& entry : part.entries) call_.add(entry.index);
    }
  }

  std::string sorted_set(Destination destination) const {
    if (destination == Destination::schedule) return keys_.schedule();
    return destination == Destination::retry ? keys_.retry() : keys_.dead();
  }

  ScriptCall& call_;
  const Keyspace& keys_;
  std::string_view owner_;
};

}  // namespace

redis::Command ack_command(const Keyspace& keys, std::string_view owner, std::int64_t request,
                           std::span<const Ack> acks) {
  const bool grows = std::ranges::any_of(acks, [](const Ack& ack) {
    return std::ranges::any_of(ack.entries, [](const Entry& entry) {
      return entry.transition != nullptr && entry.transition->grows();
    });
  });
  ScriptCall call{grows ? scripts::ack : scripts::ack_when_full};
  call.keys(keys.owners(), keys.owned(owner), keys.recovered(owner)).add(owner, request);

  // To keep their order, jobs go to the front latest first, and anywhere else earliest first.
  Encoder encoder{call, keys, owner};
  for (const Ack& ack : acks | std::views::reverse) {
    encoder.add(
        ack, [](Destination destination) { return destination == Destination::front; }, false);
  }
  for (const Ack& ack : acks) {
    encoder.add(
        ack, [](Destination destination) { return destination != Destination::front; }, true);
  }
  return call;
}

}  // namespace interlock::store
