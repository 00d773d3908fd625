#include "store/clock.hpp"

#include <algorithm>

#include "store/scripts.hpp"

namespace interlock::store {

Time redis_now(const Partition& partition) {
  const redis::Command ask = redis::Command{scripts::now}.keys(partition.keys.owners());
  return from_epoch_seconds(partition.database.call(ask).number() / 1000);
}

// Redis read its clock at some moment of the round trip. Within that margin this host's is
// believed.
void Clock::set(Time answer, SteadyTime asked) {
  const SteadyTime received = steady_now();
  const Time now = std::clamp(wall_now(), answer, answer + (received - asked));
  offset_ = now.time_since_epoch() - received.time_since_epoch();
  set_at_ = received;
}

Time Clock::current(const Partition& partition) {
  const SteadyTime asked = steady_now();
  if (set_at_.load() + std::chrono::seconds{1} < asked) set(redis_now(partition), asked);
  return now();
}

}  // namespace interlock::store
