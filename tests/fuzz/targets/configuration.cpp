// A configuration file, from its YAML to a server's options, workers and cron entries.

#include "config/configuration.hpp"

#include <algorithm>

#include <sys/mman.h>
#include <unistd.h>

#include <interlock/errors.hpp>

#include "config/server_options.hpp"
#include "cron/expression.hpp"
#include "fuzz/target.hpp"
#include "job/new_job.hpp"
#include "job/payload.hpp"
#include "server/worker_registry.hpp"
#include "support/file_descriptor.hpp"
#include "support/time.hpp"

namespace interlock::fuzz {
namespace {

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view text) : file_{::memfd_create("fuzz", MFD_CLOEXEC)} {
    require(::write(file_.get(), text.begin(), text.size()) == std::ssize(text),
            "the input can be written to a file");
  }
  std::string path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

 private:
  FileDescriptor file_;
};

/// `cron: FILE` would open whatever path the fuzzer has made up.
bool names_another_file(const Setting& section) {
  if (!section.is_map()) return false;
  const Setting cron = section["cron"];
  return (cron && !cron.is_map() && !cron.is_list()) || names_another_file(section["production"]);
}

void check_result(const config::Configuration& configuration) {
  const ServerOptions& server = configuration.server;
  require(server.concurrency >= 1 && server.concurrency <= config::most_threads,
          "the number of threads is in range");
  for (const QueueOption& queue : server.queues) {
    require(!queue.name.empty() && queue.weight.value_or(1) >= 1, "a queue can be fetched from");
    require(std::ranges::count(server.queues, queue.name, &QueueOption::name) == 1,
            "no queue is listed twice");
  }
  for (const CronEntry& entry : registry_of(configuration.workers).cron_entries) {
    cron::Expression::parse(entry.cron);
    const job::NewJob tick = job::encode(entry.job, wall_now());
    require(job::Payload{tick.payload}.queue() == entry.job.queue, "a cron job can be read");
  }
  for (const Setting& worker : configuration.file["workers"].members()) {
    require(configuration.options_for(worker.key()) != nullptr, "no worker is left out");
  }
}

void check(std::string_view input) {
  const MemoryFile file{input};
  const auto tree = unless_refused<ConfigError>([&] { return Setting::load(file.path()); });
  if (!tree) return;
  const auto json = unless_refused<ConfigError>([&] { return tree->json(); });
  require(!json || job::split_array('[' + *json + ']').size() == 1, "what is accepted is JSON");
  if (names_another_file(*tree)) return;

  std::optional<config::Configuration> configuration;
  try {
    configuration = config::load_configuration(file.path(), "production", {}, {});
  } catch (const ConfigError& refusal) {
    const std::string_view message = refusal.what();
    require_readable(message);
    require(message.starts_with(file.path() + ':'), "an error names the file and the line");
    return;
  }
  check_result(*configuration);
}

const Target target{"configuration", check};

}  // namespace
}  // namespace interlock::fuzz
