#include "store/inflight/ack.hpp"

#include <algorithm>
#include <functional>
#include <ranges>

#include "store/script_call.hpp"
#include "store/scripts.hpp"

namespace interlock::store {
namespace {

using Entry = Ack::Entry;
using enum Transition::Destination;

/// Jobs of one in-flight list that go to one place.
using Move = std::vector<Entry>;

bool go_together(const Transition& one, const Transition& other) {
  return one.destination == other.destination &&
         (one.parked_queue == other.parked_queue ||
          (one.parked_queue && other.parked_queue && *one.parked_queue == *other.parked_queue));
}

/// Either those to the front of a list, or all the others.
std::vector<Move> moves_of(const Ack& ack, bool to_front) {
  std::vector<Move> moves;
  for (const Entry& entry : ack.entries) {
    const Transition* transition = entry.transition;
    if (transition == nullptr || transition->destination == nowhere) continue;
    if ((transition->destination == front) != to_front) continue;
    const auto found = std::find_if(moves.rbegin(), moves.rend(), [&](const Move& move) {
      return go_together(*move.front().transition, *transition);
    });
    (found != moves.rend() ? *found : moves.emplace_back()).push_back(entry);
  }
  // Should a move fail, those before it run again. That does no harm in a sorted set, and a move
  // to a parked queue does not fail.
  std::ranges::stable_sort(moves, std::greater{}, [](const Move& move) {
    return std::pair{move.front().transition->destination, !move.front().transition->parked_queue};
  });
  return moves;
}

std::size_t count_transitions(const Ack& ack, const auto& matches) {
  return std::ranges::count_if(ack.entries, [&](const Entry& entry) {
    return entry.transition != nullptr && matches(*entry.transition);
  });
}

std::string indexes_of(std::span<const Entry> entries) {
  std::string indexes;
  for (const Entry& entry : entries) (indexes += std::to_string(entry.index)) += ' ';
  return indexes;
}

/// Writes the arguments of shared/ack.lua.
struct Encoder {
  void add_moves_to_front(const Ack& ack) const {
    std::vector<Move> moves = moves_of(ack, true);
    if (moves.empty()) return;
    add_list(ack, ack.acked_before, moves, 0);
    std::string marks;
    for (const Move& move : moves) marks += indexes_of(move);
    call.add(marks);
  }

  void add_the_rest(const Ack& ack) const {
    const auto is_returned = [](const Transition& each) { return each.destination == front; };
    const auto has_effects = [](const Transition& each) { return !each.effects.empty(); };
    std::vector<Move> moves = moves_of(ack, false);
    add_list(ack, ack.acked_before > 0 ? ack.acked_before + count_transitions(ack, is_returned) : 0,
             moves, count_transitions(ack, has_effects));
    for (const auto& [index, transition] : ack.entries) {
      if (transition == nullptr || !has_effects(*transition)) continue;
      call.add(index);
      add_effects(call, keys, transition->effects, ack.queue);
    }
    call.add(ack.ends_list ? "all" : indexes_of(ack.entries));
  }

  void add_list(const Ack& ack, std::size_t least_marks, std::span<Move> moves,
                std::size_t jobs_with_effects) const {
    call.add(call.position_of(keys.in_flight(owner, ack.list)), ack.list, least_marks, moves.size(),
             jobs_with_effects);
    for (Move& move : moves) {
      move.front().transition->grows() ? add_move_to_set(move) : add_move_to_list(move, ack.queue);
    }
  }

  void add_move_to_set(Move& move) const {
    const Transition::Destination set = move.front().transition->destination;
    // Redis inserts faster along one path through its skip list.
    std::ranges::sort(move, {}, [](const Entry& entry) { return entry.transition->score; });
    const std::string key =
        set == schedule ? keys.schedule() : (set == retry ? keys.retry() : keys.dead());
    call.add("ZADD", call.position_of(key), move.size(), indexes_of(move));
    for (const auto& [index, job] : move) call.add(epoch_seconds(job->score), job->payload);
  }

  void add_move_to_list(Move& move, std::string_view queue) const {
    const ParkedQueue* parked = move.front().transition->parked_queue.get();
    const bool to_front = move.front().transition->destination == front;
    if (to_front) std::ranges::reverse(move);
    const std::string key = parked != nullptr ? keys.parked_queue(*parked) : keys.queue(queue);
    call.add(to_front ? "RPUSH" : "LPUSH", call.position_of(key), move.size(), indexes_of(move));
    for (const Entry& entry : move) call.add(entry.transition->payload);
    call.add(to_front ? call.position_of(keys.returned_jobs(key)) : 0);
    if (parked == nullptr) {
      call.add(call.position_of(keys.queues()), queue, 0);
    } else {
      call.add(call.position_of(keys.parked_classes()), parked->parked_class.id(),
               call.position_of(keys.parked_queues(parked->parked_class)), parked->name);
    }
  }

  ScriptCall& call;
  const Keyspace& keys;
  std::string_view owner;
};

}  // namespace

redis::Command ack_command(const Keyspace& keys, std::string_view owner, std::int64_t request,
                           std::span<const Ack> acks) {
  const bool grows = std::ranges::any_of(acks, [](const Ack& ack) {
    return count_transitions(ack, std::mem_fn(&Transition::grows)) > 0;
  });
  ScriptCall call{grows ? scripts::ack : scripts::ack_when_full};
  call.keys(keys.owners(), keys.owned(owner), keys.recovered(owner), keys.schedule());
  call.add(owner, request);

  // To keep their order, jobs go to the front latest first, and anywhere else earliest first.
  const Encoder encoder{call, keys, owner};
  for (const Ack& ack : acks | std::views::reverse) encoder.add_moves_to_front(ack);
  for (const Ack& ack : acks) encoder.add_the_rest(ack);
  return call;
}

}  // namespace interlock::store
