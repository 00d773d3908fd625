#include "config/ruby_keys.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/setting_node.hpp"

namespace interlock::config {
namespace {

struct RubyKey {
  std::string_view name;
  /// Empty if it only steers Ruby's own process, so that nothing needs to replace it.
  std::string_view replacement{};
};

constexpr std::string_view use_cron = "put its entries under `cron:`, with cron expressions";
constexpr std::string_view use_limit = "give each class a `limit:` under `workers:`";

constexpr auto ruby_keys = std::to_array<RubyKey>({
    {"scheduler", use_cron},
    {"schedule", use_cron},
    {"cron_schedule_file", "name that file in `cron:`"},
    {"limits", use_limit},
    {"process_limits", use_limit},
    {"blocking", "list `queues:` without weights, to serve them in strict order"},
    {"retry", "set `max_retries:`, or `retry:` for a class under `workers:`"},
    {"capsules", "run a server with -q and -c for each capsule"},
    {"redis", "set REDIS_URL or `redis_url:`"},
    {"namespace", "use a database number in the Redis URL"},
    {"environment", "use -e or APP_ENV"},
    {"logfile", "the log goes to standard output"},
    {"average_scheduled_poll_interval"},
    {"backtrace_cleaner"},
    {"cron_history_size"},
    {"cron_poll_interval"},
    {"daemon"},
    {"dynamic"},
    {"dynamic_every"},
    {"listened_queues_only"},
    {"on_complex_arguments"},
    {"pidfile"},
    {"poll_interval"},
    {"poll_interval_average"},
    {"require"},
    {"skip_default_job_logging"},
    {"strict"},
});

/// Sidekiq takes any key, for the sake of its plug-ins. Elsewhere an unknown key is a mistake.
bool is_written_for_sidekiq(const Node& member) {
  return member.key.starts_with(':') ||
         std::filesystem::path{*member.file}.filename().string().find("sidekiq") !=
             std::string::npos;
}

}  // namespace

std::vector<std::string> accept_ruby_keys(const Setting& file) {
  std::vector<std::string> notes;
  const Names own_keys = node_of(file)->looked_up;
  std::vector<std::string> harmless;
  for (const Setting& member : file.members()) {
    const std::string key = member.key();
    if (own_keys.contains(key)) continue;
    const auto* const known = std::ranges::find(ruby_keys, key, &RubyKey::name);
    if (known == ruby_keys.end()) {
      if (!is_written_for_sidekiq(*node_of(member))) continue;
      notes.push_back(place_of(member) + "unknown, so it has no effect here" +
                      did_you_mean(key, own_keys));
    } else if (known->replacement.empty()) {
      harmless.push_back(key);
    } else {
      notes.push_back(
          fmt::format("{}has no effect here; {}", place_of(member), known->replacement));
    }
    file[key];
  }
  if (harmless.empty()) return notes;
  notes.push_back(fmt::format("{}: no effect here, and no need for a replacement: {}",
                              *node_of(file)->file, fmt::join(harmless, ", ")));
  return notes;
}

bool is_ruby_key(std::string_view name) {
  return std::ranges::find(ruby_keys, name, &RubyKey::name) != ruby_keys.end();
}

}  // namespace interlock::config
