
#include <memory>
#include <mutex>

#include <fmt/format.h>

#include <interlock/cli.hpp>
#include <interlock/errors.hpp>

#include "cli/detached.hpp"
#include "support/time.hpp"

namespace interlock {
namespace {

using namespace std::chrono_literals;
using Rows = std::vector<Record>;

constexpr Duration longest_wait = 500ms;
constexpr Duration oldest_answer = 30s;

struct Reading {
  bool has_ended_by(SteadyTime time) const {
    return rows.valid() && rows.wait_until(time) == std::future_status::ready;
  }

  std::shared_future<Rows> rows;
  SteadyTime began;
};

class SharedReading {
 public:
  SharedReading(std::string service, std::function<Rows()> read)
      : service_{std::move(service)}, read_{std::move(read)} {}

  Rows rows() {
    const auto [current, previous] = join_or_start();
    if (current.has_ended_by(current.began + longest_wait)) return current.rows.get();
    if (previous.rows.valid() && steady_now() - previous.began < oldest_answer) {
      return previous.rows.get();
    }
    throw Error{fmt::format("{} has not answered for {}", service_,
                            format_duration(steady_now() - current.began))};
  }

 private:
  std::pair<Reading, Reading> join_or_start() {
    const std::lock_guard lock{mutex_};
    if (!current_.rows.valid() || current_.has_ended_by(steady_now())) {
      previous_ = std::exchange(current_, {cli::start_detached(read_), steady_now()});
    }
    return {current_, previous_};
  }

  const std::string service_;
  const std::function<Rows()> read_;
  std::mutex mutex_;
  Reading current_;
  Reading previous_;
};

}  // namespace

std::function<Rows(Invocation&)> without_waiting(std::string service, std::function<Rows()> read) {
  return [shared = std::make_shared<SharedReading>(std::move(service), std::move(read))](
             Invocation&) { return shared->rows(); };
}

}  // namespace interlock
