// The `cron:` section, and sidekiq-cron's schedule.yml.

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/configuration.hpp"
#include "config/cron_entry_settings.hpp"
#include "config/setting_node.hpp"
#include "support/text.hpp"

namespace interlock::config {
namespace {

bool is_single_value(const Setting& value) {
  return value && !value.is_map() && !value.is_list();
}

/// Unlike a look-up, this does not make the key a known one.
bool has_value(const Setting& map, std::string_view key) {
  return map.is_map() && std::ranges::any_of(map.members(), [&](const Setting& member) {
           return member.key() == key && is_single_value(member);
         });
}

/// One of sidekiq-scheduler's counts, so that it is refused as what it is.
bool is_whole_entry(const Setting& value) {
  if (has_value(value, "every")) return true;
  return has_value(value, "cron") && (has_value(value, "class") || has_value(value, "klass"));
}

std::vector<Setting> entries_in(const Setting& collection) {
  return collection.is_list() ? collection.elements() : collection.members();
}

/// An environment can have any name, so its section is known by holding entries.
bool is_section(const Setting& member) {
  if (is_single_value(member) || has_value(member, "cron")) return false;
  const std::vector<Setting> entries = entries_in(member);
  if (entries.empty()) return is_usual_environment(member.key());
  return std::ranges::any_of(entries, [](const Setting& each) { return has_value(each, "cron"); });
}

/// Keys that entries merge in, and that sidekiq-cron passes over as an invalid entry.
bool is_template(const Setting& member) {
  return node_of(member)->is_anchored && !is_whole_entry(member);
}

/// Those at the top level and those of the environment's section, which replace their namesakes.
std::vector<Setting> entries_for_environment(const Setting& schedule,
                                             Configuration& configuration) {
  if (schedule.is_list()) return schedule.elements();
  std::vector<Setting> entries;
  std::optional<Setting> chosen;
  std::vector<std::string> others;
  for (const Setting& member : schedule.members()) {
    if (!is_section(member)) {
      if (!is_template(member)) entries.push_back(member);
    } else if (member.key() == configuration.environment) {
      chosen = member;
    } else {
      others.push_back(printable(member.key()));
    }
  }
  if (!chosen) {
    if (others.empty()) return entries;
    configuration.notes.push_back(fmt::format(
        "{}: the schedule has no section for {}; -e chooses among {}", *node_of(schedule)->file,
        in_quotes(configuration.environment), fmt::join(others, ", ")));
    return entries;
  }
  Names replaced;
  std::vector<Setting> own = entries_in(*chosen);
  if (chosen->is_map()) {
    std::erase_if(own, is_template);
    for (const Setting& entry : own) replaced.insert(entry.key());
  }
  std::erase_if(entries, [&](const Setting& entry) { return replaced.contains(entry.key()); });
  entries.insert(entries.end(), own.begin(), own.end());
  return entries;
}

}  // namespace

bool is_schedule(const Setting& file) {
  if (file.is_list()) return std::ranges::any_of(file.elements(), is_whole_entry);
  if (!file.is_map() || std::ranges::any_of(file.members(), is_single_value)) return false;
  // In any other file, entries stand under one of these keys.
  const auto is_setting = [](const Setting& member) {
    return !is_whole_entry(member) && (member.key() == "cron" || member.key() == "schedule" ||
                                       member.key() == "queues" || member.key() == "workers");
  };
  const auto has_entries = [](const Setting& member) {
    return is_whole_entry(member) || std::ranges::any_of(entries_in(member), is_whole_entry);
  };
  return std::ranges::none_of(file.members(), is_setting) &&
         std::ranges::any_of(file.members(), has_entries);
}

void read_cron(const Setting& section, Configuration& configuration) {
  const Setting schedule = is_single_value(section) ? section.parsed(Setting::load) : section;
  for (const Setting& entry : entries_for_environment(schedule, configuration)) {
    CronEntry cron = read_cron_entry(entry, configuration);
    entry.blaming([&] { configuration.workers.add_cron(std::move(cron)); });
  }
}

}  // namespace interlock::config
