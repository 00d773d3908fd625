#include "config/cron_entry_settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "config/setting_node.hpp"
#include "cron/expression.hpp"
#include "job/json.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::config {
namespace {

/// sidekiq-cron takes more words for a switch than YAML has.
bool read_switch(const Setting& value) {
  if (!value) return false;
  const std::string word = lowercase(value.text());
  if (word == "t" || word == "y" || word == "1") return true;
  if (word == "f" || word == "n" || word == "0") return false;
  return value.boolean();
}

/// Text is tried as JSON, and anything but a list is one argument.
std::string read_arguments(const Setting& value) {
  std::string json = value.json();
  if (is_ruby_string(value)) {
    try {
      std::string inner;
      job::append_compact(inner, value.text());
      json = std::move(inner);
    } catch (const InvalidJob&) {
      // ignored: it is plain text.
    }
  }
  if (json == "null") return "[]";
  return json.starts_with('[') ? json : '[' + json + ']';
}

/// ActiveJob's way to say that the keys of each argument that is an object are symbols.
std::string with_symbol_keys(std::string_view arguments) {
  std::vector<std::string> marked;
  for (const std::string_view argument : job::split_array(arguments)) {
    std::string& json = marked.emplace_back(argument);
    if (!json.starts_with('{') || json == "{}") continue;
    std::vector<std::string_view> names;
    for (const job::Member& member : job::split_object(argument)) names.push_back(member.name);
    json.insert(json.size() - 1,
                fmt::format(R"(,"_aj_symbol_keys":["{}"])", fmt::join(names, R"(",")")));
  }
  return fmt::format("[{}]", fmt::join(marked, ","));
}

void read_active_job(const Setting& entry, Job& job) {
  if (const auto value = entry["active_job"]) job.active_job = read_switch(value);
  // Any other job gets its arguments as plain JSON, which has no symbols.
  if (read_switch(entry["symbolize_args"]) && job.active_job) job.args = with_symbol_keys(job.args);

  const auto text_of = [](const Setting& value) { return value ? ruby_text(value) : ""; };
  const Setting prefix = entry["queue_name_prefix"];
  const std::string delimiter = text_of(entry["queue_name_delimiter"]);
  if (text_of(prefix).empty()) return;
  if (!job.active_job) prefix.refuse("only an ActiveJob class has one; add `active_job: true`");
  job.queue = text_of(prefix) + (delimiter.empty() ? "_" : delimiter) + job.queue;
}

Job read_job(const Setting& entry, const Configuration& configuration) {
  const Setting alias = entry["klass"];
  if (alias && entry["class"]) alias.refuse("give class or klass, not both");
  // `::Name` is Ruby's way to say that a class is not in a module.
  std::string class_name = (alias ? alias : entry.required("class")).text();
  if (class_name.starts_with("::")) class_name.erase(0, 2);
  Job job = configuration.job_for(std::move(class_name));
  if (const auto value = entry["args"]) job.args = read_arguments(value);
  if (const auto value = entry["queue"]) job.queue = ruby_text(value);
  if (const auto value = entry["retry"]) job.retry = read_retry(value);
  read_active_job(entry, job);
  return job;
}

/// In a map, the key is the name, whatever `name` says.
std::string read_name(const Setting& entry) {
  entry["name"];
  std::string name = entry.key().empty() ? ruby_text(entry.required("name")) : entry.key();
  const Setting space = entry["namespace"];
  return space && ruby_text(space) != "default" ? ruby_text(space) + ':' + name : name;
}

void refuse_scheduler_keys(const Setting& entry) {
  for (const Setting& member : entry.members()) {
    const std::string key = member.key();
    if (key != "every" && key != "interval" && key != "at" && key != "in") continue;
    member.refuse(
        "this is a key of sidekiq-scheduler, and only sidekiq-cron's entries are read; write "
        "`class:` and an expression, such as `cron: \"*/5 * * * *\"`");
  }
}

}  // namespace

CronEntry read_cron_entry(const Setting& entry, const Configuration& configuration) {
  refuse_scheduler_keys(entry);
  CronEntry cron{read_name(entry), entry.required("cron").parsed(cron::Expression::parse).text(),
                 read_job(entry, configuration)};
  if (const auto value = entry["catch_up"]) cron.catch_up = value.boolean();
  cron.date_as_argument = read_switch(entry["date_as_argument"]);
  if (const auto value = entry["description"]) cron.description = value.text();
  if (const auto value = entry["status"]) {
    const std::string word = ruby_text(value);
    cron.enabled = value.blaming([&] { return choose(word, {"enabled", "disabled"}); }) == 0;
  }
  entry.refuse_unknown_keys();
  return cron;
}

}  // namespace interlock::config
