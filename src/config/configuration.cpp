#include "config/configuration.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "config/ruby_keys.hpp"
#include "config/server_options.hpp"
#include "config/setting_node.hpp"
#include "support/host.hpp"
#include "support/text.hpp"

namespace interlock::config {
namespace {

constexpr const char* default_path = "interlock.yml";

std::string default_environment() {
  for (const char* name : {"APP_ENV", "RAILS_ENV", "RACK_ENV"}) {
    if (auto value = environment_variable(name)) return std::move(*value);
  }
  return "development";
}

/// As in Sidekiq, each key of the environment's section replaces that key of the top level.
void apply_environment(const Setting& file, std::string_view environment) {
  Node& top = *node_of(file);
  const auto found = top.find(environment);
  if (!file.is_map() || found == top.children.end()) return;
  const Setting section = setting_of(*found);
  top.children.erase(found);
  for (const Setting& member : section.members()) {
    std::erase_if(top.children, [&](const auto& each) { return each->name() == member.key(); });
    top.children.push_back(node_of(member));
  }
}

/// An environment can have any name, so its section is known by holding top-level keys.
void accept_other_environments(const Setting& file) {
  const Names keys = node_of(file)->looked_up;
  const auto is_key = [&](const Setting& member) {
    return keys.contains(member.key()) || is_ruby_key(member.key());
  };
  for (const Setting& section : file.members()) {
    if (is_key(section)) continue;
    if (is_usual_environment(section.key()) ||
        (section.is_map() && std::ranges::any_of(section.members(), is_key))) {
      for (const std::string& key : keys) file[section.key()][key];
      accept_ruby_keys(section);
    }
  }
}

std::optional<std::string> redis_url_from_environment() {
  const auto provider = environment_variable("REDIS_PROVIDER");
  if (!provider) return environment_variable("REDIS_URL");
  if (auto url = environment_variable(*provider)) return url;
  // Its value is not shown, because the usual mistake is to put the URL itself there.
  throw ConfigError{
      "REDIS_PROVIDER must be the name of a variable that holds a Redis URL, and no variable of "
      "that name is set"};
}

}  // namespace

const WorkerOptions* Configuration::options_for(std::string_view class_name) const {
  if (const WorkerDefinition* worker = workers.find(class_name)) return &worker->options;
  const auto found = foreign_classes.find(class_name);
  return found == foreign_classes.end() ? nullptr : &found->second;
}

std::vector<std::string> Configuration::class_names() const {
  std::vector<std::string> names = workers.names();
  for (const auto& [name, options] : foreign_classes) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

Job Configuration::job_for(std::string class_name) const {
  Job job{.class_name = std::move(class_name)};
  workers.apply_options(job);
  return job;
}

void Configuration::require_private_redis_is_allowed() const {
  if (environment == "development" || environment == "test") return;
  throw ConfigError{fmt::format(
      "no Redis is configured for the environment {}: set REDIS_URL or `redis_url:`. A private "
      "Redis is only for development and test",
      in_quotes(environment))};
}

Configuration load_configuration(const std::optional<std::string>& path,
                                 const std::optional<std::string>& environment, Workers workers,
                                 std::span<const Extension> extensions) {
  Configuration configuration;
  configuration.workers = std::move(workers);
  configuration.extensions.assign(extensions.begin(), extensions.end());
  configuration.environment = environment.value_or(default_environment());
  if (path || std::filesystem::exists(default_path)) {
    configuration.file = Setting::load(path.value_or(default_path));
  }
  // A schedule stands for a file that has nothing but `cron:`.
  const Setting schedule =
      is_schedule(configuration.file) ? std::exchange(configuration.file, {}) : Setting{};
  const Setting& file = configuration.file;
  apply_environment(file, configuration.environment);

  read_server_options(file, configuration.server);
  if (auto url = redis_url_from_environment()) configuration.server.redis_url = std::move(*url);
  if (auto url = environment_variable("LEASE_REDIS_URL")) {
    configuration.server.leases.new_redis_url = std::move(*url);
  }
  for (const Extension& extension : extensions) {
    if (extension.configure) extension.configure(file, configuration.workers, configuration.server);
  }
  read_workers(file["workers"], extensions, configuration);
  read_cron(schedule ? schedule : file["cron"], configuration);

  accept_other_environments(file);
  std::ranges::move(accept_ruby_keys(file), std::back_inserter(configuration.notes));
  file.refuse_unknown_keys();
  return configuration;
}

bool is_usual_environment(std::string_view name) {
  return name == "development" || name == "production" || name == "staging" || name == "test";
}

}  // namespace interlock::config
