#include "lease/sweeper.hpp"

#include <set>

#include <interlock/errors.hpp>

namespace interlock::lease {
namespace {

constexpr Duration pause = std::chrono::milliseconds{250};

}  // namespace

void Sweeper::add(Store& store, const Claim& claim) {
  const std::lock_guard lock{mutex_};
  leftovers_.push_back({&store, claim, steady_now()});
  if (repeater_) return;
  repeater_.emplace("lease sweeper", [this] {
    sweep();
    return pause;
  });
}

void Sweeper::sweep() {
  std::list<Leftover> batch;
  {
    const std::lock_guard lock{mutex_};
    batch.swap(leftovers_);
  }
  std::set<Store*> silent;
  batch.remove_if([&](const Leftover& each) {
    const Duration age = steady_now() - each.added;
    if (age > each.claim.ttl) return true;
    if (age < pause || silent.contains(each.store)) return false;
    try {
      each.store->erase(each.claim.key, each.claim.uuid);
      return true;
    } catch (const Error&) {
      silent.insert(each.store);
      return false;
    }
  });
  const std::lock_guard lock{mutex_};
  leftovers_.splice(leftovers_.end(), batch);
}

}  // namespace interlock::lease
