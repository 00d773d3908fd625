#pragma once

#include <array>
#include <cstddef>
#include <future>
#include <memory>
#include <mutex>

#include "cells/convergence.hpp"

namespace interlock::cells {

/// Lets the jobs of one process share transactions. Large jobs would take turns on their locks
/// anyway, so those that are waiting go together, and pay once for the locks, calls and commits.
/// Thread-safe.
class Batcher {
 public:
  explicit Batcher(const CellState& cell) : cell_{cell} {}

  /// Adds dirty values, none of them required, to a batch that runs when its result is first
  /// wanted. The conflicts in the result are the caller's own, and the rest is about the whole
  /// batch.
  [[nodiscard]] std::future<Converged> submit(DirtyValues dirty_values);

 private:
  struct Batch {
    DirtyValues dirty_values;
    int jobs = 0;
  };

  Converged run(const std::shared_ptr<Batch>& batch, std::mutex& turn);

  const CellState& cell_;
  /// A running batch holds one. With two, the next batch is at the locks when they come free.
  std::array<std::mutex, 2> turns_;
  /// Guards the rest.
  std::mutex mutex_;
  std::size_t batches_ = 0;
  /// The batch that can still be joined, if there is one.
  std::shared_ptr<Batch> open_;
  std::shared_future<Converged> result_of_open_;
};

}  // namespace interlock::cells
