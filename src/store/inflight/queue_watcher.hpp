#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "store/inflight/exchange.hpp"
#include "support/time.hpp"

namespace interlock::store {

/// Waits in Redis until a queue holds a job, whoever pushes it. A fetch waits behind it on the same
/// connection, so the job comes with the news of it. Nothing is sent twice here: if the reply is
/// lost, the owner finds the in-flight list in its ownership.
class QueueWatcher {
 public:
  QueueWatcher(const Partition& partition, std::string_view queue)
      : database_{&partition.database}, key_{partition.keys.queue(queue)} {}

  /// `fetch` is the work of `Exchange::fetch_once`. Throws if Redis cannot be reached.
  void arm(std::unique_ptr<Exchange> fetch);
  bool is_armed() const { return fetch_ != nullptr; }
  /// Readable when it has an answer; negative while it is not armed.
  int descriptor() const { return is_armed() ? connection_->descriptor() : -1; }
  /// Whether that in-flight list is the one that it would bring.
  bool expects(std::int64_t list) const { return is_armed() && fetch_->fills(list); }

  /// Whether its wait should long have ended, so that the connection must be dead.
  bool is_silent() const;
  /// Disarms it. What its fetch may have taken is left to be found in Redis.
  void give_up();

  struct Answer {
    std::vector<InFlightList> lists;
    /// False if Redis did not let it wait, or the reply was lost.
    bool worked = false;
  };
  /// Call it once the descriptor is readable.
  Answer answer();

 private:
  redis::Database* database_;
  std::string key_;
  std::unique_ptr<redis::Connection> connection_;
  std::unique_ptr<Exchange> fetch_;
  SteadyTime armed_at_;
};

}  // namespace interlock::store
