#include <algorithm>
#include <iostream>
#include <mutex>

#include <fmt/format.h>
#include <unistd.h>

#include <interlock/command.hpp>

#include "cli/terminal.hpp"
#include "support/text.hpp"
#include "support/time.hpp"
#include "support/waiting.hpp"

namespace interlock {

using namespace std::chrono_literals;

/// It draws on a thread of its own, so that work which blocks still shows its time passing.
class Progress::Display {
 public:
  explicit Display(std::string_view activity) : activity_{printable(activity)} {}

  ~Display() {
    painter_.reset();
    cli::erase_progress();
  }

  void describe(std::string_view activity) {
    const std::lock_guard lock{mutex_};
    activity_ = printable(activity);
  }

  void add(std::int64_t amount) {
    const std::lock_guard lock{mutex_};
    done_ = done_.value_or(0) + amount;
  }

  void set(std::int64_t done, std::optional<std::int64_t> total) {
    const std::lock_guard lock{mutex_};
    done_ = done;
    total_ = total;
  }

 private:
  Duration paint() {
    const Duration elapsed = steady_now() - start_;
    const auto terminal = cli::terminal_size(STDERR_FILENO);
    const Duration silence = terminal ? 500ms : 2s;
    if (elapsed < silence) return silence - elapsed;
    if (!terminal) {
      std::cerr << fmt::format("interlock: {}\n", line(elapsed));
      return std::clamp<Duration>(elapsed, 5s, 30s);
    }
    cli::draw_progress(cli::fitted(line(elapsed), terminal->columns - 1));
    return 100ms;
  }

  std::string line(Duration elapsed) {
    const std::lock_guard lock{mutex_};
    std::string text = activity_;
    if (done_) text += fmt::format(": {}", *done_);
    // A total that was counted beforehand can turn out too low.
    if (done_ && total_ > 0 && done_ <= total_) {
      const double share = static_cast<double>(*done_) / static_cast<double>(*total_);
      text += fmt::format(" of {}, {}%", *total_, static_cast<int>(100 * share));
    }
    const Duration seconds =
        std::max<Duration>(std::chrono::round<std::chrono::seconds>(elapsed), 1s);
    return fmt::format("{} ({})", text, format_duration(seconds));
  }

  const SteadyTime start_ = steady_now();
  std::mutex mutex_;
  std::string activity_;
  std::optional<std::int64_t> done_;
  std::optional<std::int64_t> total_;
  std::optional<Repeater> painter_{std::in_place, "progress", [this] { return paint(); }};
};

Progress::Progress(std::string_view activity) : display_{std::make_unique<Display>(activity)} {}

Progress::Progress(Progress&&) noexcept = default;
Progress& Progress::operator=(Progress&&) noexcept = default;
Progress::~Progress() = default;

void Progress::describe(std::string_view activity) const {
  display_->describe(activity);
}

void Progress::add(std::int64_t amount) const {
  display_->add(amount);
}

void Progress::set(std::int64_t done, std::optional<std::int64_t> total) const {
  display_->set(done, total);
}

}  // namespace interlock
