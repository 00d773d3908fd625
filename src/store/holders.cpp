#include "store/holders.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "store/scripts.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using namespace std::string_view_literals;
using redis::Command;

constexpr std::string_view settled_mark = "\0settled"sv;

std::vector<std::string> texts(redis::Reply reply) {
  std::vector<std::string> found;
  found.reserve(reply.elements.size());
  for (redis::Reply& element : reply.elements) found.push_back(std::move(element.text));
  return found;
}

/// The number before the separator, and the text after it.
std::pair<std::int64_t, std::string_view> split_number(std::string_view text, char separator) {
  const std::size_t end = text.find(separator);
  return {parse_number<std::int64_t>(text.substr(0, end)).value_or(0), text.substr(end + 1)};
}

bool remove_holder(const Partition& partition, std::string_view holder, std::string_view mode) {
  const Keyspace& keys = partition.keys;
  Command call{scripts::leave};
  Renewal::add_keys(call, keys, holder);
  call.keys(keys.processes(), keys.process(holder), keys.work(holder), keys.workers(holder),
            keys.signals(holder));
  call.add(holder, mode);
  for (const auto& [key, field] : read_holdings(partition, holder).slots) call.keys(key).add(field);
  return partition.database.call(call).integer == 1;
}

}  // namespace

bool Batch::is_settled(std::string_view payload) {
  return payload == settled_mark;
}

Command read_batch_command(const Keyspace& keys, std::string_view holder, std::int64_t number) {
  return std::move(Command{"LRANGE", keys.batch(holder, number), 0, -1}.pack_reply());
}

Batch to_batch(std::int64_t number, std::string queue, redis::Reply jobs) {
  auto bytes = std::make_shared<const std::string>(std::move(jobs.text));
  return {number, std::move(queue), redis::unpack(*bytes), bytes};
}

std::vector<std::string> all_holders(const Partition& partition) {
  return texts(partition.database.call(Command{"ZRANGE", partition.keys.holders(), 0, -1}));
}

void Renewal::add_keys(Command& call, const Keyspace& keys, std::string_view holder) {
  call.keys(keys.holders(), keys.held(holder), keys.recovered(holder), keys.heartbeat_timeouts());
}

Renewal Renewal::from(const redis::Reply& reply) {
  constexpr std::array states{"alive"sv, "overdue"sv, "recovered"sv, "unknown"sv};
  return {static_cast<State>(std::ranges::find(states, reply[0].text) - states.begin()),
          reply[1].integer, from_epoch_seconds(reply[2].number() / 1000)};
}

std::vector<Renewal> renew(std::span<const Partition* const> partitions, std::string_view holder,
                           Duration timeout) {
  const auto call = [&](const Keyspace& keys) {
    Command renewal{scripts::renew};
    Renewal::add_keys(renewal, keys, holder);
    return std::move(renewal.add(holder, to_milliseconds(timeout)));
  };
  std::vector<Renewal> renewals;
  std::ranges::transform(ask_each(partitions, call), std::back_inserter(renewals), Renewal::from);
  return renewals;
}

std::vector<std::vector<std::string>> overdue_holders(
    std::span<const Partition* const> partitions) {
  const auto call = [](const Keyspace& keys) {
    return Command{scripts::overdue}.keys(keys.holders()).add(1000);
  };
  std::vector<std::vector<std::string>> holders;
  for (redis::Reply& reply : ask_each(partitions, call)) holders.push_back(texts(std::move(reply)));
  return holders;
}

std::vector<std::string> overdue_holders(const Partition& partition) {
  return overdue_holders(std::array{&partition}).front();
}

Holdings read_holdings(const Partition& partition, std::string_view holder) {
  const redis::Reply hash =
      partition.database.call(Command{"HGETALL", partition.keys.held(holder)});
  Holdings holdings;
  for (std::size_t word = 0; word + 1 < hash.elements.size(); word += 2) {
    const std::string_view field = hash[word].text;
    const std::string& value = hash[word + 1].text;
    if (const auto number = parse_number<std::int64_t>(field)) {
      holdings.batches.emplace(*number, partition.keys.queue_name(value));
    } else if (field == "trial") {
      const auto [batch, index] = split_number(value, ':');
      const auto [position, state] = split_number(index, ':');
      holdings.trial = {{batch, static_cast<std::uint32_t>(position)}, state == "shared"};
    } else if (field == "orderly") {
      holdings.orderly = true;
    } else if (constexpr auto prefix = "slots "sv; field.starts_with(prefix)) {
      const auto [key_size, rest] = split_number(field.substr(prefix.size()), ' ');
      holdings.slots.emplace_back(rest.substr(0, key_size), rest.substr(key_size));
    }
  }
  return holdings;
}

Batch read_batch(const Partition& partition, std::string_view holder, std::int64_t number,
                 std::string queue) {
  return to_batch(number, std::move(queue),
                  partition.database.call(read_batch_command(partition.keys, holder, number)));
}

BatchPage read_batch_page(const Partition& partition, std::string_view holder, std::int64_t number,
                          std::size_t skipped) {
  constexpr std::size_t most_jobs = 1000;
  constexpr std::size_t most_bytes = std::size_t{1} << 20;
  Command call{scripts::read_batch_page};
  call.keys(partition.keys.batch(holder, number)).add(skipped, most_jobs, most_bytes);
  redis::Reply reply = partition.database.call(call);
  BatchPage page{.payloads = texts(std::move(reply[1]))};
  if (page.payloads.empty()) return page;
  std::ranges::reverse(page.payloads);
  page.first_index = static_cast<std::uint32_t>(reply[0].integer - skipped - page.payloads.size());
  return page;
}

std::vector<std::uint32_t> unsettled_indexes(const Partition& partition, std::string_view holder,
                                             std::int64_t number) {
  const std::string key = partition.keys.batch(holder, number);
  const std::vector<redis::Reply> replies = partition.database.call(
      std::array{Command{"LLEN", key}, Command{"LPOS", key, settled_mark, "COUNT", 0}});
  std::vector<std::uint32_t> indexes;
  for (std::uint32_t index = 0; index < replies[0].integer; ++index) {
    if (!std::ranges::binary_search(replies[1].elements, index, {}, &redis::Reply::integer)) {
      indexes.push_back(index);
    }
  }
  return indexes;
}

SlotEntry slot_entry(const Keyspace& keys, std::string_view holder, const Lot& lot) {
  std::string field = fmt::format("{} {}", holder, lot.owner.queue);
  if (lot.owner.shard > 0) field += fmt::format("\n{}", lot.owner.shard);
  return {keys.slots(lot), std::move(field)};
}

void free_slots(const Partition& partition, std::string_view holder, const SlotEntry& entry) {
  const auto& [key, field] = entry;
  const std::string reminder = fmt::format("slots {} {}{}", key.size(), key, field);
  partition.database.call(std::array{Command{"HDEL", key, field},
                                     Command{"HDEL", partition.keys.held(holder), reminder}});
}

bool leave(const Partition& partition, std::string_view holder, Duration delay) {
  return remove_holder(partition, holder, std::to_string(to_milliseconds(delay)));
}

bool remove_dead_holder(const Partition& partition, std::string_view holder) {
  return remove_holder(partition, holder, "dead");
}

}  // namespace interlock::store
