#include "server/admit/slot_rotation.hpp"

namespace interlock::server {
namespace {

constexpr Duration turn_length = std::chrono::milliseconds{250};

}  // namespace

bool SlotRotation::asks(const ParkedQueuePointer& parked_queue, SteadyTime now) {
  Line& line = lines_[{parked_queue->parked_class.class_name, parked_queue->name}];
  if (line.waiting.empty()) line.turn_began = now;
  const bool held_before = !line.holders.insert_or_assign(parked_queue->parked_class, false).second;
  std::erase_if(line.waiting,
                [&](const ParkedQueuePointer& each) { return *each == *parked_queue; });
  return !held_before || line.waiting.empty() || now - line.turn_began < turn_length;
}

SlotRotation::ParkedQueuePointer SlotRotation::answered(const ParkedQueuePointer& parked_queue,
                                                        Standing standing, SteadyTime now) {
  const auto found = lines_.find({parked_queue->parked_class.class_name, parked_queue->name});
  if (found == lines_.end()) return nullptr;
  Line& line = found->second;
  const bool asked_too_soon =
      standing.waits && !standing.is_done && line.holders[parked_queue->parked_class];
  if (!standing.holds_slots) line.holders.erase(parked_queue->parked_class);
  if (asked_too_soon) return parked_queue;
  if (standing.is_done) {
    for (auto& [parked_class, another_has_finished] : line.holders) another_has_finished = true;
  }

  ParkedQueuePointer next;
  if (!line.waiting.empty() && (standing.is_done || line.holders.empty())) {
    next = std::move(line.waiting.front());
    line.waiting.pop_front();
    line.turn_began = now;
  }
  // If another server has the slots, nobody here would call it.
  const bool will_be_called = !line.holders.empty() || (standing.is_done && next);
  if (standing.waits && will_be_called) line.waiting.push_back(parked_queue);
  if (line.holders.empty() && line.waiting.empty()) lines_.erase(found);
  return next;
}

}  // namespace interlock::server
