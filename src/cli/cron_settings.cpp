// The `cron:` section, and sidekiq-cron's schedule.yml.

#include "cli/configuration.hpp"
#include "cli/parsing.hpp"
#include "cron/expression.hpp"
#include "job/json.hpp"
#include "support/spelling.hpp"

namespace interlock::cli {
namespace {

/// As in sidekiq-cron: text is tried as JSON, and anything but a list is one argument.
std::string read_arguments(const Setting& value) {
  std::string json = value.json();
  if (json.starts_with('"')) {
    try {
      std::string inner;
      job::append_compact(inner, value.text());
      json = std::move(inner);
    } catch (const InvalidJob&) {
      // ignored: it is plain text.
    }
  }
  return json.starts_with('[') ? json : '[' + json + ']';
}

void refuse_unsupported(const Setting& entry) {
  for (const char* key : {"active_job", "symbolize_args"}) {
    if (const auto value = entry[key]; value && value.boolean()) {
      value.refuse("not supported: it needs Ruby. Leave this entry to sidekiq-cron");
    }
  }
  for (const char* key : {"queue_name_prefix", "queue_name_delimiter"}) {
    if (const auto value = entry[key]) value.refuse("not supported: give the whole name in queue");
  }
}

Job read_job(const Setting& entry, const Configuration& configuration) {
  const Setting alias = entry["klass"];
  if (alias && entry["class"]) alias.refuse("give class or klass, not both");
  Job job = configuration.job_for((alias ? alias : entry.required("class")).text());
  if (const auto value = entry["args"]) job.args = read_arguments(value);
  if (const auto value = entry["queue"]) job.queue = value.text();
  if (const auto value = entry["retry"]) job.retry = read_retry(value);
  return job;
}

void add_entry(std::string name, const Setting& entry, Configuration& configuration) {
  refuse_unsupported(entry);
  if (const auto value = entry["name"]) name = value.text();
  if (const auto value = entry["namespace"]; value && value.text() != "default") {
    name = value.text() + ':' + name;
  }
  CronEntry cron{std::move(name), parsed(entry.required("cron"), cron::Expression::parse).text(),
                 read_job(entry, configuration)};
  if (const auto value = entry["catch_up"]) cron.catch_up = value.boolean();
  if (const auto value = entry["date_as_argument"]) cron.date_as_argument = value.boolean();
  if (const auto value = entry["description"]) cron.description = value.text();
  if (const auto value = entry["status"]) {
    cron.enabled = parsed(value, [](std::string_view word) {
                     return choose(word, {"enabled", "disabled"});
                   }) == 0;
  }
  entry.refuse_unknown_keys();
  blaming(entry, [&] { configuration.workers.add_cron(std::move(cron)); });
}

}  // namespace

void read_cron(const Setting& section, Configuration& configuration) {
  const bool names_file = section && !section.is_map() && !section.is_list();
  const Setting entries = names_file ? parsed(section, Setting::load) : section;
  if (entries.is_list()) {
    for (const Setting& entry : entries.elements()) {
      add_entry(entry.required("name").text(), entry, configuration);
    }
  } else {
    for (const Setting& entry : entries.members()) add_entry(entry.key(), entry, configuration);
  }
}

}  // namespace interlock::cli
