// interlock_soak_server JOURNAL PROCESS_ID: one server of a soak run, until SIGTERM.

#include <csignal>
#include <cstdio>
#include <memory>
#include <thread>

#include <interlock/server.hpp>

#include "soak/load/load.hpp"

namespace interlock::soak {
namespace {

using namespace std::chrono_literals;

std::unique_ptr<Server> start(const Self& self) {
  Workers workers;
  const cells::Cell cell{cell_options(1, self.addresses)};
  add_workers(workers, self);
  add_tasks(workers, self, cell);
  cell.add_to(workers);
  postgres::add_relay(workers, {self.addresses.database});
  clickhouse::install(workers, clickhouse_options(self.addresses));
  return std::make_unique<Server>(
      std::move(workers),
      ServerOptions{.redis_url = self.addresses.redis,
                    .queues = {{"hot", 2}, {"warm"}, {"mixed", 2}, {"clickhouse"}, {"cells"}},
                    .shutdown_timeout = 1s,
                    .heartbeat_timeout = heartbeat_timeout,
                    .dead = {.max_jobs = most_jobs},
                    .defer_delay = 500ms,
                    .log = {.format = LogFormat::json,
                            .sink = [&self](std::string_view lines) { read_log(lines, self); }},
                    .listen = std::nullopt,
                    .leases = {.new_redis_url = self.addresses.lease_redis}});
}

/// It may be started in the middle of another fault.
std::unique_ptr<Server> start_when_possible(const Self& self) {
  for (;; std::this_thread::sleep_for(100ms)) {
    try {
      return start(self);
    } catch (const ConfigError&) {
      throw;
    } catch (const Error& cause) {
      std::fprintf(stderr, "cannot start yet: %s\n", cause.what());
    }
  }
}

void serve(const Self& self) {
  sigset_t terminate;
  sigemptyset(&terminate);
  sigaddset(&terminate, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &terminate, nullptr);
  obey(self.mailbox());

  const std::unique_ptr<Server> server = start_when_possible(self);
  int signal = 0;
  sigwait(&terminate, &signal);
  server->stop();
  // A job that waits for a service which is away sees its stop token late.
  while (server->wait() == Server::Ending::jobs_still_running) std::this_thread::sleep_for(50ms);
  self.mailbox().counted = totals_in_metrics(server->metrics());
}

}  // namespace
}  // namespace interlock::soak

int main(int argc, char** argv) {
  using namespace interlock::soak;
  if (argc != 3) return 2;
  serve({Journal::map(argv[1]), static_cast<ProcessId>(std::stoi(argv[2])),
         Addresses::from_environment()});
}
