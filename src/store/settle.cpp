#include "store/settle.hpp"

#include <algorithm>
#include <ranges>

#include "store/script_call.hpp"
#include "store/scripts.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using Entry = Settlement::Entry;
using Place = Fate::Place;

/// Jobs of one batch that one command moves.
struct Group {
  Place place;
  const Lot* lot;
  std::vector<Entry> entries{};
};

std::vector<Group> group_moves(const Settlement& settlement) {
  std::vector<Group> groups;
  for (const Entry& entry : settlement.entries) {
    if (entry.fate == nullptr || entry.fate->place == Place::nowhere) continue;
    const Lot* lot = entry.fate->lot.get();
    const auto found = std::find_if(groups.rbegin(), groups.rend(), [&](const Group& group) {
      return group.place == entry.fate->place &&
             (group.lot == lot || (group.lot != nullptr && lot != nullptr && *group.lot == *lot));
    });
    Group& group =
        found != groups.rend() ? *found : groups.emplace_back(Group{entry.fate->place, lot});
    group.entries.push_back(entry);
  }
  // Should a step fail, those before it run again, and only ZADD is harmless to repeat.
  std::ranges::stable_sort(groups, std::greater{}, &Group::place);
  return groups;
}

/// Writes the arguments of shared/settle.lua.
class Encoder {
 public:
  Encoder(ScriptCall& call, const Keyspace& keys, std::string_view holder)
      : call_{call}, keys_{keys}, holder_{holder} {}

  /// `wanted` picks the moves. With `last`, this is the batch's last mention in the call.
  void add(const Settlement& settlement, const auto& wanted, bool last) {
    std::vector<Group> groups = group_moves(settlement);
    std::erase_if(groups, [&](const Group& group) { return !wanted(group.place); });
    if (groups.empty() && !last) return;

    std::size_t settled_before = settlement.settled_before;
    if (last && settled_before > 0) {
      settled_before += std::ranges::count_if(settlement.entries, [](const Entry& entry) {
        return entry.fate != nullptr && entry.fate->place == Place::front;
      });
    }

    std::size_t steps = 0;
    for (const Group& group : groups) steps += step_count(group);
    for (const Entry& entry : settlement.entries) {
      if (last && entry.fate != nullptr) {
        steps += (entry.fate->frees ? 1 : 0) + (entry.fate->forgets_cursor ? 1 : 0);
      }
    }
    call_.add(call_.position_of(keys_.batch(holder_, settlement.batch)), settlement.batch,
              settled_before, steps);
    for (Group& group : groups) add_move(group, settlement.queue);
    if (!last) {
      add_marks(groups);
      return;
    }
    for (const Entry& entry : settlement.entries) {
      if (entry.fate != nullptr) add_clean_up(entry, settlement.queue);
    }
    if (settlement.ends_batch) {
      call_.add(-1);
    } else {
      add_marks(std::span{&settlement, 1});
    }
  }

 private:
  static std::size_t step_count(const Group& group) {
    if (group.place > Place::back) return 1;
    return (group.lot != nullptr ? 3 : 2) + (group.place == Place::front ? 1 : 0);
  }

  void begin_step(std::string_view command, std::size_t key, int width,
                  std::ranges::sized_range auto&& entries) {
    std::string indexes;
    for (const Entry& entry : entries) (indexes += std::to_string(entry.index)) += ' ';
    call_.add(command, key, width, std::ranges::size(entries), indexes);
  }

  /// A step that is harmless to repeat, and so runs whether or not any job was settled.
  void add_bookkeeping(std::string_view command, const std::string& key, const auto&... words) {
    call_.add(command, call_.position_of(key), sizeof...(words), 1, "", words...);
  }

  void add_move(Group& group, std::string_view queue) {
    std::vector<Entry>& entries = group.entries;
    if (group.place > Place::back) {
      // Redis inserts faster along one path through its skip list.
      std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.fate->score; });
      begin_step("ZADD", call_.position_of(sorted_set(group.place)), 2, entries);
      for (const auto& [index, fate] : entries)
        call_.add(epoch_seconds(fate->score), fate->payload);
      return;
    }
    if (group.lot != nullptr) {
      add_bookkeeping("SADD", keys_.parked_classes(), group.lot->owner.id());
      add_bookkeeping("ZADD", keys_.lots(group.lot->owner), 0, group.lot->name);
    } else {
      add_bookkeeping("SADD", keys_.queues(), queue);
    }
    const std::string list = group.lot != nullptr ? keys_.lot(*group.lot) : keys_.queue(queue);
    if (group.place == Place::front) {
      add_bookkeeping("returned", keys_.returned_jobs(list), entries.size());
      std::ranges::reverse(entries);
    }
    begin_step(group.place == Place::front ? "RPUSH" : "LPUSH", call_.position_of(list), 1,
               entries);
    for (const auto& [index, fate] : entries) call_.add(fate->payload);
  }

  void add_clean_up(const Entry& entry, std::string_view queue) {
    const Fate& fate = *entry.fate;
    if (fate.frees) {
      begin_step("free", call_.position_of_new(keys_.deduplication(fate.frees->name)),
                 fate.rerun ? 5 : 1, std::span{&entry, 1});
      call_.add(fate.frees->jid);
      if (fate.rerun) {
        call_.add(call_.position_of(keys_.queue(queue)), fate.rerun->payload, fate.rerun->jid,
                  std::max<std::int64_t>(to_milliseconds(fate.frees->ttl), 1));
      }
    }
    if (fate.forgets_cursor) {
      begin_step("DEL", call_.position_of_new(keys_.cursor(*fate.forgets_cursor)), 0,
                 std::span{&entry, 1});
    }
  }

  void add_marks(const auto& parts) {
    std::size_t count = 0;
    for (const auto& part : parts) count += part.entries.size();
    call_.add(count);
    for (const auto& part : parts) {
      for (const Entry& entry : part.entries) call_.add(entry.index);
    }
  }

  std::string sorted_set(Place place) const {
    if (place == Place::schedule) return keys_.schedule();
    return place == Place::retry ? keys_.retry() : keys_.dead();
  }

  ScriptCall& call_;
  const Keyspace& keys_;
  std::string_view holder_;
};

}  // namespace

redis::Command settle_command(const Keyspace& keys, std::string_view holder, std::int64_t request,
                              std::span<const Settlement> settlements) {
  const bool grows = std::ranges::any_of(settlements, [](const Settlement& settlement) {
    return std::ranges::any_of(settlement.entries, [](const Entry& entry) {
      return entry.fate != nullptr && entry.fate->grows();
    });
  });
  ScriptCall call{grows ? scripts::settle : scripts::settle_when_full};
  call.keys(keys.holders(), keys.held(holder), keys.recovered(holder)).add(holder, request);

  // To keep their order, jobs go to the front latest first, and anywhere else earliest first.
  Encoder encoder{call, keys, holder};
  for (const Settlement& settlement : settlements | std::views::reverse) {
    encoder.add(settlement, [](Place place) { return place == Place::front; }, false);
  }
  for (const Settlement& settlement : settlements) {
    encoder.add(settlement, [](Place place) { return place != Place::front; }, true);
  }
  return call;
}

}  // namespace interlock::store
