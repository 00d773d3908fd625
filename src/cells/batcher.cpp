#include "cells/batcher.hpp"

namespace interlock::cells {
namespace {

/// Bounds how long a batch keeps a save waiting.
constexpr std::size_t most_values = 2000;

void add(const DirtyValues& more, DirtyValues& dirty_values) {
  for (const auto& [bucket, dirty] : more) {
    dirty_values[bucket].former_holders.insert(dirty.former_holders.begin(),
                                               dirty.former_holders.end());
  }
}

Converged share_of(Converged whole, const DirtyValues& dirty_values) {
  std::erase_if(whole.conflicts,
                [&](const auto& each) { return !dirty_values.contains(each.first); });
  return whole;
}

}  // namespace

std::future<Converged> Batcher::submit(DirtyValues dirty_values) {
  const std::lock_guard lock{mutex_};
  if (!open_ || open_->dirty_values.size() + dirty_values.size() > most_values) {
    open_ = std::make_shared<Batch>();
    std::mutex& turn = turns_.at(batches_++ % turns_.size());
    result_of_open_ = std::async(std::launch::deferred, &Batcher::run, this, open_, std::ref(turn));
  }
  add(dirty_values, open_->dirty_values);
  ++open_->jobs;
  auto await = [this, batch = open_, result = result_of_open_, own = std::move(dirty_values)] {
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
  return converge(cell_, batch->dirty_values);
}

}  // namespace interlock::cells
