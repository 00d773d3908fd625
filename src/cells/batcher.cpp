#include "cells/batcher.hpp"

namespace interlock::cells {
namespace {

/// Bounds how long a batch keeps a save waiting.
constexpr std::size_t most_values = 2000;

void add(const Suspects& more, Suspects& suspects) {
  for (const auto& [bucket, suspicion] : more) {
    suspects[bucket].former_holders.insert(suspicion.former_holders.begin(),
                                           suspicion.former_holders.end());
  }
}

Converged share_of(Converged whole, const Suspects& suspects) {
  std::erase_if(whole.conflicts, [&](const auto& each) { return !suspects.contains(each.first); });
  return whole;
}

}  // namespace

std::future<Converged> Batcher::submit(Suspects suspects) {
  const std::lock_guard lock{mutex_};
  if (!open_ || open_->suspects.size() + suspects.size() > most_values) {
    open_ = std::make_shared<Batch>();
    std::mutex& turn = turns_.at(batches_++ % turns_.size());
    result_of_open_ = std::async(std::launch::deferred, &Batcher::run, this, open_, std::ref(turn));
  }
  add(suspects, open_->suspects);
  ++open_->jobs;
  auto await = [this, batch = open_, result = result_of_open_, own = std::move(suspects)] {
    try {
      return share_of(result.get(), own);
    } catch (const Error&) {
      if (batch->jobs == 1) throw;
      // The fault may be another job's.
      return converge(cell_, own);
    }
  };
  return std::async(std::launch::deferred, std::move(await));
}

Converged Batcher::run(const std::shared_ptr<Batch>& batch, std::mutex& turn) {
  const std::lock_guard running{turn};
  // A job that joined after the rows were read could be about a later change.
  if (const std::lock_guard lock{mutex_}; open_ == batch) open_.reset();
  return converge(cell_, batch->suspects);
}

}  // namespace interlock::cells
