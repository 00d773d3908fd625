#include "store/enqueue/ruby_cron.hpp"

#include <map>

#include <cctz/time_zone.h>

#include <interlock/errors.hpp>

#include "job/canonical_json.hpp"
#include "job/json.hpp"
#include "support/text.hpp"

namespace interlock::store {
namespace {

using Hash = std::map<std::string, std::string, std::less<>>;

Hash read_hash(Store& store, const std::string& key) {
  Hash hash;
  try {
    const redis::Reply reply = store.database.call(redis::Command{"HGETALL", key});
    for (std::size_t index = 0; index < reply.elements.size(); index += 2) {
      hash[reply[index].text] = reply[index + 1].text;
    }
  } catch (const RedisError& cause) {
    const std::string_view text = cause.what();
    if (text.find("NOPERM") == text.npos && text.find("WRONGTYPE") == text.npos) throw;
  }
  return hash;
}

std::vector<job::Member> members_of(std::string_view message) {
  try {
    return job::split_object(message);
  } catch (const InvalidJob&) {
    return {};
  }
}

/// Tells namesakes from different namespaces apart. The marks of symbols are ours alone.
bool has_same_job(Hash& hash, const CronEntry& entry) {
  const auto without_spaces = [](std::string text) {
    std::erase(text, ' ');
    return text;
  };
  if (without_spaces(hash["cron"]) != without_spaces(entry.cron)) return false;
  if (entry.job.args.find("_aj_symbol_keys") != std::string::npos) return true;
  const auto arguments = job::find(members_of(hash["message"]), "args");
  return arguments && job::canonical_json(*arguments) == job::canonical_json(entry.job.args);
}

RubyCronEntry entry_from(std::string key, Hash& hash) {
  RubyCronEntry entry{.key = std::move(key),
                      .enabled = hash["status"] != "disabled",
                      .active_job = hash["active_job"] == "true"};
  // It is always in UTC, which is spelt in two ways.
  const std::string time = hash["last_enqueue_time"].substr(0, 19);
  if (std::chrono::sys_seconds last;
      cctz::parse("%Y-%m-%d %H:%M:%S", time, cctz::utc_time_zone(), &last)) {
    entry.last_enqueued = last;
  }
  const std::vector<job::Member> message = members_of(hash["message"]);
  if (const auto queue = job::find(message, "queue"); queue && queue->starts_with('"')) {
    entry.queue = job::unescape(*queue);
  }
  const std::string_view retry = job::find(message, "retry").value_or("true");
  const auto count = parse_number<int>(retry);
  entry.retry = count && *count >= 0 ? Retry{*count} : Retry{retry != "false"};
  return entry;
}

}  // namespace

void RubyCronEntry::complete(Job& job) const {
  if (job.queue == "default" && !queue.empty()) job.queue = queue;
  if (!job.retry.is_set()) job.retry = retry;
  job.active_job = job.active_job || active_job;
}

std::optional<RubyCronEntry> find_ruby_cron_entry(Store& store, const CronEntry& entry) {
  if (store.database.is_cluster()) return std::nullopt;
  // Version 2 puts a namespace before each name, and version 1 ignores an entry's namespace.
  std::vector<std::string> names{entry.name, "default:" + entry.name};
  if (const std::size_t colon = entry.name.find(':'); colon != std::string::npos) {
    names.push_back(entry.name.substr(colon + 1));
  }
  for (const std::string& name : names) {
    std::string key = "cron_job:" + name;
    Hash hash = read_hash(store, key);
    const std::string& class_name = hash["klass"];
    if (class_name != entry.job.class_name && class_name != "::" + entry.job.class_name) continue;
    if (name.ends_with(entry.name) || has_same_job(hash, entry)) {
      return entry_from(std::move(key), hash);
    }
  }
  return std::nullopt;
}

}  // namespace interlock::store
