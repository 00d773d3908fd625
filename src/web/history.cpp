#include "web/history.hpp"

#include <algorithm>

#include <interlock/errors.hpp>

namespace interlock::web {
namespace {

using namespace std::chrono_literals;

constexpr Duration interval = 2s;
constexpr Duration kept = 5min;
/// The totals rise only with each heartbeat, and Ruby's are this far apart.
constexpr Duration smoothing = 10s;

}  // namespace

History::History(store::Store& store)
    : store_{store}, sampler_{"web-history", [this] { return step(); }} {}

Samples History::samples() const {
  const std::lock_guard lock{mutex_};
  return {samples_.begin(), samples_.end()};
}

Duration History::step() {
  const SteadyTime began = steady_now();
  std::shared_ptr<const Sample> sample;
  try {
    sample = std::make_shared<Sample>(measure());
  } catch (const Error&) {
    // ignored: the charts get a gap, and each page says what is wrong.
  }
  const std::lock_guard lock{mutex_};
  std::erase_if(samples_, [&](const auto& each) { return each->time < wall_now() - kept; });
  if (sample) samples_.push_back(sample);
  const Duration took = steady_now() - began;
  // However many queues there are, Redis spends a tenth of its time on this at most.
  return sample ? std::max(interval - took, 9 * took) : interval;
}

Sample History::measure() const {
  Sample sample{wall_now(), admin::read_stats(store_)};
  sample.activity = admin::read_live_activity(store_);
  for (const admin::QueueSummary& queue : admin::summarize_queues(store_)) {
    sample.queue_sizes[queue.state.name] = queue.state.size;
    sample.latency = std::max(sample.latency, queue.state.latency);
  }

  const Samples earlier = samples();
  if (earlier.empty()) return sample;
  const auto recent = std::ranges::find_if(earlier, [&](const auto& each) {
    return sample.time - each->time < smoothing + interval / 2;
  });
  const Sample& base = recent == earlier.end() ? *earlier.back() : **recent;
  const auto rate = [&](std::int64_t admin::Stats::* total) {
    const auto gain = static_cast<double>(sample.stats.*total - base.stats.*total);
    return std::max(gain, 0.0) / to_seconds(std::max(sample.time - base.time, interval));
  };
  sample.processed = rate(&admin::Stats::processed);
  sample.failed = rate(&admin::Stats::failed);
  return sample;
}

}  // namespace interlock::web
