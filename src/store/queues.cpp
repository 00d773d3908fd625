#include "store/queues.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "job/payload.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using redis::Command;

/// Empty if the text of INFO has no such line.
std::string_view info_field(std::string_view info, std::string_view name) {
  const std::size_t line = info.find(fmt::format("\n{}:", name));
  if (line == std::string_view::npos) return "";
  info.remove_prefix(line + name.size() + 2);
  return info.substr(0, info.find('\r'));
}

}  // namespace

std::vector<std::string> queue_names(Store& store) {
  redis::Reply members = store.database.call(Command{"SMEMBERS", store.keys.queues()});
  std::vector<std::string> names;
  names.reserve(members.elements.size());
  for (redis::Reply& name : members.elements) names.push_back(std::move(name.text));
  std::ranges::sort(names);
  return names;
}

std::vector<QueueState> read_queues(Store& store, std::span<const std::string> names) {
  std::vector<Command> reads;
  for (const std::string& name : names) {
    reads.emplace_back("LLEN", store.keys.queue(name));
    reads.emplace_back("LINDEX", store.keys.queue(name), -1);
  }
  const std::vector<redis::Reply> replies = store.database.call(reads);
  const Time now = wall_now();
  std::vector<QueueState> queues;
  for (std::size_t index = 0; index < names.size(); ++index) {
    const auto oldest = job::Payload::try_parse(replies[2 * index + 1].text);
    const Time since = oldest ? oldest->time("enqueued_at").value_or(now) : now;
    queues.push_back({names[index], replies[2 * index].integer, now - std::min(since, now)});
  }
  return queues;
}

void require_safe_redis(Store& store) {
  const Command ask{"INFO"};
  const std::string info = store.database.attempt({&ask, 1}).front().text;
  const std::string_view version = info_field(info, "redis_version");
  if (parse_number<int>(version.substr(0, version.find('.'))).value_or(7) < 7) {
    throw ConfigError{fmt::format("Redis at {} is version {}, and Interlock needs 7.0 or later",
                                  store.database.describe(), printable(version))};
  }
  // The volatile policies spare jobs, which have no expiry.
  const std::string_view policy = info_field(info, "maxmemory_policy");
  if (policy.starts_with("allkeys") && info_field(info, "maxmemory") != "0") {
    throw ConfigError{fmt::format(
        "Redis at {} has maxmemory-policy {}, so it would delete jobs when memory runs out; set "
        "it to noeviction",
        store.database.describe(), printable(policy))};
  }
}

}  // namespace interlock::store
