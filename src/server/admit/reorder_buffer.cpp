#include "server/admit/reorder_buffer.hpp"

#include <algorithm>

namespace interlock::server {

bool ReorderBuffer::is_next(std::uint64_t sequence) const {
  const WorkerSlot* first = slots_.first_in_admission();
  return (entries_.empty() || entries_.begin()->first > sequence) &&
         (first == nullptr || first->sequence >= sequence);
}

// Jobs that go back to the front of one list do so together, or the last would end up first.
bool ReorderBuffer::is_blocked(const Entry& entry) const {
  const WorkerSlot* first = slots_.first_in_admission();
  if (first == nullptr) return false;
  if (!entry.goes_to_front()) return first->sequence < entry.sequence;
  return std::ranges::any_of(slots_.since_first_in_admission(), [&](const WorkerSlot* slot) {
    return slots_.is_in_admission(*slot) && slot->job->waited_in(*entry.transition->parked_queue);
  });
}

bool ReorderBuffer::must_wait(const Entry& entry) const {
  return !entries_.empty() || is_blocked(entry);
}

void ReorderBuffer::add(Entry entry) {
  if (entry.goes_to_front()) ++for_front_;
  entries_.emplace(entry.sequence, std::move(entry));
}

std::vector<ReorderBuffer::Entry> ReorderBuffer::release() {
  std::vector<Entry> released;
  for (auto each = entries_.begin(); each != entries_.end();) {
    if (!is_blocked(each->second)) {
      if (each->second.goes_to_front()) --for_front_;
      released.push_back(std::move(entries_.extract(each++).mapped()));
    } else if (for_front_ > 0) {
      ++each;
    } else {
      // The rest wait for the same job, and there can be thousands.
      break;
    }
  }
  return released;
}

}  // namespace interlock::server
