#include "server/rota.hpp"

namespace interlock::server {
namespace {

constexpr Duration turn_length = std::chrono::milliseconds{250};

}  // namespace

bool Rota::asks(const LotPointer& lot, SteadyTime now) {
  Line& line = lines_[{lot->owner.class_name, lot->name}];
  if (line.waiting.empty()) line.turn_began = now;
  const bool held_before = !line.holders.insert_or_assign(lot->owner, false).second;
  std::erase_if(line.waiting, [&](const LotPointer& each) { return *each == *lot; });
  return !held_before || line.waiting.empty() || now - line.turn_began < turn_length;
}

Rota::LotPointer Rota::answered(const LotPointer& lot, Standing standing, SteadyTime now) {
  const auto found = lines_.find({lot->owner.class_name, lot->name});
  if (found == lines_.end()) return nullptr;
  Line& line = found->second;
  const bool asked_too_soon = standing.waits && !standing.is_done && line.holders[lot->owner];
  if (!standing.holds_slots) line.holders.erase(lot->owner);
  if (asked_too_soon) return lot;
  if (standing.is_done) {
    for (auto& [owner, another_has_finished] : line.holders) another_has_finished = true;
  }

  LotPointer next;
  if (!line.waiting.empty() && (standing.is_done || line.holders.empty())) {
    next = std::move(line.waiting.front());
    line.waiting.pop_front();
    line.turn_began = now;
  }
  // If another server has the slots, nobody here would call it.
  const bool will_be_called = !line.holders.empty() || (standing.is_done && next);
  if (standing.waits && will_be_called) line.waiting.push_back(lot);
  if (line.holders.empty() && line.waiting.empty()) lines_.erase(found);
  return next;
}

}  // namespace interlock::server
