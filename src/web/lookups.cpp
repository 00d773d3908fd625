#include "web/lookups.hpp"

#include <algorithm>

namespace interlock::web {
namespace {

using namespace std::chrono_literals;

/// A read that takes longer is not waited for while there is an earlier answer, and rests.
constexpr Duration quick = 30ms;
constexpr Duration longest_rest = 15s;
constexpr Duration oldest_answer = 30s;
constexpr std::size_t most_entries = 200;

}  // namespace

void Lookups::Entry::collect(SteadyTime not_before) {
  if (pending.valid() && pending.wait_for(0s) == std::future_status::ready) {
    last = std::exchange(pending, {}).get();
  }
  if (last && (last->began < not_before || steady_now() - last->ended > oldest_answer))
    last.reset();
}

void Lookups::begin(const std::string& key, std::function<Fields()> read) {
  const std::lock_guard lock{mutex_};
  if (entries_.size() >= most_entries && !entries_.contains(key)) {
    for (auto& [name, entry] : entries_) entry.collect(changed_);
    std::erase_if(entries_, [](const auto& each) { return !each.second.pending.valid(); });
    if (entries_.size() >= most_entries) return;
  }
  Entry& entry = entries_[key];
  entry.collect(changed_);
  if (entry.pending.valid()) return;
  if (entry.last) {
    const Duration took = entry.last->ended - entry.last->began;
    if (took > quick && steady_now() < entry.last->ended + std::min(9 * took, longest_rest)) return;
  }
  entry.pending = std::async(std::launch::async, [read = std::move(read), began = steady_now()] {
    Fields fields;
    try {
      fields = read();
      fields.emplace_back("ready", true);
    } catch (const std::exception& error) {
      fields.emplace_back("failure", error.what());
    }
    return Answer{fields, began, steady_now()};
  });
}

Data Lookups::result(const std::string& key, SteadyTime deadline) {
  std::unique_lock lock{mutex_};
  const Entry seen = entries_[key];
  if (seen.pending.valid() && (!seen.last || seen.last->ended - seen.last->began <= quick)) {
    lock.unlock();
    seen.pending.wait_until(deadline);
    lock.lock();
  }
  Entry& entry = entries_[key];
  entry.collect(changed_);
  return entry.last ? entry.last->data : Fields{{"loading", true}};
}

void Lookups::forget() {
  const std::lock_guard lock{mutex_};
  changed_ = steady_now();
}

}  // namespace interlock::web
