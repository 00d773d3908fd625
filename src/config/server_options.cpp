#include "config/server_options.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "config/setting_node.hpp"
#include "store/queue_weights.hpp"
#include "support/rate.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::config {
namespace {

using store::most_weight;

/// As in Sidekiq, a weight of 0 is no weight, so it leaves the order strict.
std::optional<int> as_weight(std::int64_t number) {
  return number > 0 ? std::optional{static_cast<int>(number)} : std::nullopt;
}

QueueOption read_queue(const Setting& entry) {
  const std::vector<Setting> parts = entry.elements();
  if (parts.empty() || parts.size() > 2) entry.refuse("a queue is NAME or [NAME, WEIGHT]");
  QueueOption queue{ruby_text(parts.front())};
  entry.blaming([&] { require_name("a queue's name", queue.name); });
  if (queue.name.find(',') != std::string::npos) {
    entry.refuse(fmt::format(
        "Sidekiq reads {} as one name, comma and all; for a weight, write [NAME, WEIGHT]",
        in_quotes(queue.name)));
  }
  if (parts.size() == 2 && parts[1]) queue.weight = as_weight(parts[1].integer(0, most_weight));
  return queue;
}

std::vector<QueueOption> read_queues(const Setting& list) {
  std::vector<QueueOption> queues;
  for (const Setting& entry : list.elements()) store::add_queue(queues, read_queue(entry));
  return queues;
}

void read_sidekiq_keys(const Setting& file, ServerOptions& options) {
  if (const auto value = file["concurrency"]) {
    options.concurrency = static_cast<int>(value.integer(1, most_threads));
  }
  if (const auto value = file["queues"]) options.queues = read_queues(value);
  if (const auto value = file["timeout"]) options.shutdown_timeout = value.duration();
  if (const auto value = file["tag"]) options.tag = ruby_text(value);
  if (const auto value = file["labels"]) options.labels = ruby_texts(value);
  if (const auto value = file["verbose"]; value && value.boolean()) {
    options.log.level = LogLevel::debug;
  }
  if (const auto value = file["max_retries"]) options.max_retries = int(value.integer());
  if (const auto value = file["dead_max_jobs"]) options.dead.max_jobs = value.integer(1);
  if (const auto value = file["dead_timeout_in_seconds"]) options.dead.max_age = value.duration();
}

}  // namespace

QueueOption parse_queue(std::string_view text) {
  const std::size_t comma = text.find(',');
  QueueOption queue{std::string{text.substr(0, comma)}};
  require_name("a queue's name", queue.name);
  if (comma == std::string_view::npos) return queue;
  const int weight = parse_number<int>(text.substr(comma + 1)).value_or(-1);
  if (weight < 0 || weight > most_weight) {
    throw ConfigError{fmt::format("in {}, the comma must be followed by a weight of up to {}",
                                  in_quotes(text), most_weight)};
  }
  queue.weight = as_weight(weight);
  return queue;
}

LogLevel parse_log_level(std::string_view text) {
  return static_cast<LogLevel>(choose(text, {"debug", "info", "warn", "error", "off"}));
}

LogFormat parse_log_format(std::string_view text) {
  return static_cast<LogFormat>(choose(text, {"auto", "json", "text"}));
}

void read_server_options(const Setting& file, ServerOptions& options) {
  read_sidekiq_keys(file, options);
  if (const auto value = file["redis_url"]) options.redis_url = value.text();
  if (const auto value = file["lease_redis_url"]) options.leases.new_redis_url = value.text();
  if (const auto value = file["lease_prefix"]) options.leases.prefix = value.text();
  if (const auto value = file["heartbeat_timeout"]) options.heartbeat_timeout = value.duration();
  if (const auto value = file["defer_delay"]) options.defer_delay = value.duration();
  if (const auto value = file["release_rate"]) options.release_rate = value.parsed(parse_pace);
  if (const auto value = file["listen"]) options.listen = value.parsed(ListenAddress::parse);
  if (const auto value = file["log_level"]) options.log.level = value.parsed(parse_log_level);
  if (const auto value = file["log_format"]) options.log.format = value.parsed(parse_log_format);
  if (const auto value = file["loggable_fields"]) options.log.loggable_fields = ruby_texts(value);
}

}  // namespace interlock::config
