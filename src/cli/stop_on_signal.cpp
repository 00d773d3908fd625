#include <cstdlib>

#include <interlock/command.hpp>

#include "cli/signals.hpp"

namespace interlock {
namespace {

bool is_ignored(int signal) {
  struct sigaction action{};
  ::sigaction(signal, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace

struct StopOnSignal::Watcher {
  explicit Watcher(std::stop_source& stop)
      : signals{{SIGINT, SIGTERM, SIGHUP, SIGPIPE},
                // Under `nohup`, the command is meant to outlast its terminal.
                [&stop, survives_hangup = is_ignored(SIGHUP)](int signal) {
                  if (signal == SIGPIPE || (signal == SIGHUP && survives_hangup)) return;
                  if (!stop.request_stop()) std::_Exit(1);
                }} {}

  cli::SignalWatcher signals;
};

StopOnSignal::StopOnSignal() : watcher_{std::make_unique<Watcher>(stop_)} {}

StopOnSignal::~StopOnSignal() = default;

}  // namespace interlock
