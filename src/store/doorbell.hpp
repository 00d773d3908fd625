#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "store/exchange.hpp"

namespace interlock::store {

/// Waits in Redis until a queue holds a job, whoever pushes it. A fetch waits behind it on the same
/// connection, so the job comes with the ring. Nothing is sent twice here: if the reply is lost,
/// the holder finds the batch in its holdings.
class Doorbell {
 public:
  Doorbell(Store& store, std::string_view queue) : store_{&store}, key_{store.keys.queue(queue)} {}

  /// `fetch` is the work of `Exchange::fetch_once`. Throws if Redis cannot be reached.
  void arm(std::unique_ptr<Exchange> fetch);
  bool is_armed() const { return fetch_ != nullptr; }
  /// Readable when it rings; negative while it is not armed.
  int descriptor() const { return is_armed() ? connection_->descriptor() : -1; }
  /// Whether that batch is the one that it would bring.
  bool expects(std::int64_t batch) const { return is_armed() && fetch_->fills(batch); }

  struct Ring {
    std::vector<Batch> batches;
    /// False if Redis did not let it wait, or the reply was lost.
    bool worked = false;
  };
  /// Call it once the descriptor is readable.
  Ring answer();

 private:
  Store* store_;
  std::string key_;
  std::unique_ptr<redis::Connection> connection_;
  std::unique_ptr<Exchange> fetch_;
};

}  // namespace interlock::store
