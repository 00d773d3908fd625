#include <atomic>
#include <thread>

#include <interlock/leases.hpp>

#include "support/time.hpp"
#include "support/waiting.hpp"

namespace interlock {

/// A renewal can hang for longer than the lease has left, so a second thread watches the clock.
class LeaseGuard::Keeper {
 public:
  explicit Keeper(Lease to_keep)
      : lease{std::move(to_keep)},
        deadline{lease.deadline()},
        renewer_{[this](const std::stop_token& stop) { keep_renewing(stop); }},
        watcher_{[this](const std::stop_token& stop) {
          if (runs_short(stop)) loss.request_stop();
        }} {}

  ~Keeper() {
    watcher_ = {};
    renewer_ = {};
    try {
      lease.cancel();
    } catch (const Error&) {
      // ignored: it is erased when its store is back, or it lapses
    }
  }

  Duration until_alarm() const { return deadline.load() - lease.ttl() / 10 - steady_now(); }

  /// Other threads use only the parts that a renewal leaves alone.
  Lease lease;
  std::atomic<SteadyTime> deadline;
  std::stop_source loss;

 private:
  void keep_renewing(const std::stop_token& stop) {
    name_this_thread("lease renewer");
    const auto until_due = [&] { return lease.deadline() - lease.ttl() * 2 / 3 - steady_now(); };
    Duration pause = until_due();
    while (sleep_unless_stopped(stop, pause) && !loss.stop_requested()) {
      try {
        const bool kept = lease.renew();
        deadline = lease.deadline();
        if (!kept) loss.request_stop();
        pause = until_due();
      } catch (const Error&) {
        pause = std::min<Duration>(lease.ttl() / 20, std::chrono::seconds{1});
      }
    }
  }

  /// Blocks until the time to live has nearly run out. False if the guard ends first.
  bool runs_short(const std::stop_token& stop) const {
    name_this_thread("lease watcher");
    while (until_alarm() > Duration::zero()) {
      if (!sleep_unless_stopped(stop, until_alarm())) return false;
    }
    return true;
  }

  std::jthread renewer_;
  std::jthread watcher_;
};

LeaseGuard::LeaseGuard(Lease lease) : keeper_{std::make_unique<Keeper>(std::move(lease))} {}
LeaseGuard::LeaseGuard(LeaseGuard&&) noexcept = default;
LeaseGuard& LeaseGuard::operator=(LeaseGuard&&) noexcept = default;
LeaseGuard::~LeaseGuard() = default;

const std::string& LeaseGuard::key() const {
  return keeper_->lease.key();
}

const std::string& LeaseGuard::uuid() const {
  return keeper_->lease.uuid();
}

std::int64_t LeaseGuard::fencing_token() const {
  return keeper_->lease.fencing_token();
}

std::stop_token LeaseGuard::stop_token() const {
  return keeper_->loss.get_token();
}

bool LeaseGuard::lost() const {
  if (keeper_->until_alarm() <= Duration::zero()) keeper_->loss.request_stop();
  return keeper_->loss.stop_requested();
}

SteadyTime LeaseGuard::deadline() const {
  return keeper_->deadline;
}

}  // namespace interlock
