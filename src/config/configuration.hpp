#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <interlock/cli.hpp>

#include "support/spelling.hpp"

namespace interlock::config {

/// What the program, the file and the environment say together.
struct Configuration {
  /// The options of a worker, or of a class that the file declares. Null for any other class.
  const WorkerOptions* options_for(std::string_view class_name) const;
  /// Those that have options, sorted.
  std::vector<std::string> class_names() const;
  /// A job without arguments, with its class's options.
  Job job_for(std::string class_name) const;
  /// Throws ConfigError unless this is an environment in which losing jobs does no harm.
  void require_private_redis_is_allowed() const;

  std::string environment = "development";
  Setting file;
  /// What the file says in vain, to be told to whoever runs a command with it.
  std::vector<std::string> notes;
  Workers workers;
  /// Its `redis_url` is empty if no Redis is configured.
  ServerOptions server;
  /// Classes that the file describes and some other program runs.
  std::map<std::string, WorkerOptions, std::less<>> foreign_classes;
  std::vector<Extension> extensions;
};

/// Without a path it reads `interlock.yml`, if that exists. Throws ConfigError.
Configuration load_configuration(const std::optional<std::string>& path,
                                 const std::optional<std::string>& environment, Workers workers,
                                 std::span<const Extension> extensions);

/// Apply one section of the file each.
void read_workers(const Setting& section, std::span<const Extension> extensions,
                  Configuration& configuration);
void read_cron(const Setting& section, Configuration& configuration);
/// Whether a whole file is sidekiq-cron's schedule.yml.
bool is_schedule(const Setting& file);

/// Whether many projects have an environment of that name.
bool is_usual_environment(std::string_view name);

/// `true`, `false` or a count.
Retry read_retry(const Setting& value);

}  // namespace interlock::config
