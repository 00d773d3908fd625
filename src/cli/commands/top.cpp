#include <algorithm>
#include <array>
#include <atomic>
#include <tuple>

#include <fmt/format.h>
#include <unistd.h>

#include "cli/commands/commands.hpp"
#include "cli/full_screen.hpp"
#include "cli/session.hpp"
#include "cli/signals.hpp"
#include "cli/top_view.hpp"
#include "support/text.hpp"
#include "support/waiting.hpp"

namespace interlock::cli {
namespace {

using namespace std::chrono_literals;
using admin::ClassOverview;

enum class Order { rate, failures, time, busy, name };
constexpr std::array<std::string_view, 5> order_names{"rate", "failures", "time", "busy", "name"};

/// The greatest comes first.
std::tuple<bool, double, std::int64_t> weight_of(const ClassOverview& each, Order order) {
  switch (order) {
    case Order::rate:
      // A class that is held back has no rate, and must not fall off the screen.
      return {!each.holds.empty(), each.rates.processed, each.recent.processed};
    case Order::failures:
      return {false, each.rates.failed, each.recent.failed};
    case Order::time:
      return {false,
              to_seconds(each.rates.mean_time.value_or(each.recent.mean_time().value_or(0s))), 0};
    case Order::busy:
      return {false, 0, each.busy};
    default:
      return {};
  }
}

TopSample take_sample(store::Store& store, Order order) {
  const admin::LiveActivity live = admin::read_live_activity(store);
  TopSample sample{wall_now(), admin::read_stats(store), live.overall,
                   admin::overview_of_classes(store, live)};
  std::ranges::stable_sort(sample.classes, std::greater{},
                           [&](const ClassOverview& each) { return weight_of(each, order); });
  return sample;
}

/// Shows samples on a screen of their own, until `q` or a signal.
class LiveView {
 public:
  /// Goes on showing it until the deadline. Returns false if the user has had enough.
  bool show(const TopSample& sample, const std::string& trouble, SteadyTime deadline) {
    for (;;) {
      const TerminalSize size = terminal_size(STDOUT_FILENO).value_or(TerminalSize{80, 24});
      std::vector<std::string> lines = top_lines(sample, size);
      if (lines.size() > 2) lines[2] = fitted(printable(trouble), size.columns);
      FullScreen::draw(lines);

      std::array<pollfd, 2> events{
          {{signalled_.descriptor(), POLLIN, 0}, {screen_.keyboard(), POLLIN, 0}}};
      if (!poll_until(events, deadline)) return true;
      signalled_.clear();
      if (must_end_ || (events[1].revents != 0 && screen_.read_key().value_or('q') == 'q'))
        return false;
    }
  }

 private:
  Wakeup signalled_;
  std::atomic<bool> must_end_ = false;
  SignalWatcher signals_{{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH}, [this](int signal) {
                           if (signal != SIGWINCH) must_end_ = true;
                           signalled_.notify();
                         }};
  FullScreen screen_;
};

void top(Session& session) {
  const Duration interval = session.duration("--interval").value_or(1s);
  if (interval < 100ms) throw ConfigError{"--interval: it must be at least 100ms"};
  std::int64_t samples_left = session.integer("--count", 1).value_or(INT64_MAX);
  const Order order = session
                          .parsed("--sort",
                                  [](std::string_view word) {
                                    return static_cast<Order>(choose(word, order_names));
                                  })
                          .value_or(Order::rate);
  const auto print = [&](const TopSample& sample, std::string_view after) {
    session.answer(top_record(sample),
                   fmt::format("{}{}", fmt::join(top_lines(sample, std::nullopt), "\n"), after));
  };

  TopSample sample = take_sample(session.store(), order);
  std::optional<LiveView> view;
  if (samples_left > 1 && !session.has("--json") && terminal_size(STDOUT_FILENO)) view.emplace();
  std::string trouble;
  while (--samples_left > 0) {
    if (!view) {
      trouble.empty() ? print(sample, "\n") : session.note(trouble);
      sleep_unless_stopped({}, interval);
    } else if (!view->show(sample, trouble, steady_now() + interval)) {
      return;
    }
    // An outage is when somebody is most likely to be watching.
    try {
      sample = take_sample(session.store(), order);
      trouble.clear();
    } catch (const Error& cause) {
      trouble = cause.what();
    }
  }
  view.reset();
  if (!trouble.empty()) throw Error{trouble};
  print(sample, "");
}

}  // namespace

std::vector<Command> top_commands() {
  return {{"top",
           "Watch each class's rates, and what holds it back; q ends it",
           {{"--sort ORDER", "rate, failures, time, busy or name (default: rate)",
             Parameter::Kind::single, one_of({order_names.begin(), order_names.end()})},
            {"--interval DURATION", "Between samples (default: 1s)"},
            {"-n,--count COUNT", "Stop after this many samples"}},
           {"top", "top --sort failures", "top -n 1 --json"},
           with_session(top)}};
}

}  // namespace interlock::cli
