#include "store/inflight/owners.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "store/inflight/crashes.hpp"
#include "store/scripts.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using namespace std::string_view_literals;
using redis::Command;

constexpr std::string_view acked_mark = "\0settled"sv;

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

bool remove_owner(const Partition& partition, std::string_view owner, std::string_view mode) {
  const Keyspace& keys = partition.keys;
  Command call{scripts::leave};
  Renewal::add_keys(call, keys, owner);
  call.keys(keys.processes(), keys.process(owner), keys.work(owner), keys.workers(owner),
            keys.signals(owner));
  call.add(owner, mode);
  for (const auto& [key, field] : read_ownership(partition, owner).slots) call.keys(key).add(field);
  return partition.database.call(call).integer == 1;
}

}  // namespace

bool InFlightList::is_acked(std::string_view payload) {
  return payload == acked_mark;
}

Command read_list_command(const Keyspace& keys, std::string_view owner, std::int64_t number) {
  return std::move(Command{"LRANGE", keys.in_flight(owner, number), 0, -1}.pack_reply());
}

InFlightList to_list(std::int64_t number, std::string queue, redis::Reply jobs) {
  auto bytes = std::make_shared<const std::string>(std::move(jobs.text));
  return {number, std::move(queue), redis::unpack(*bytes), bytes};
}

std::vector<std::string> all_owners(const Partition& partition) {
  return texts(partition.database.call(Command{"ZRANGE", partition.keys.owners(), 0, -1}));
}

void Renewal::add_keys(Command& call, const Keyspace& keys, std::string_view owner) {
  call.keys(keys.owners(), keys.owned(owner), keys.recovered(owner), keys.heartbeat_timeouts());
}

Renewal Renewal::from(const redis::Reply& reply) {
  constexpr std::array states{"alive"sv, "overdue"sv, "recovered"sv, "unknown"sv};
  return {static_cast<State>(std::ranges::find(states, reply[0].text) - states.begin()),
          reply[1].integer, from_epoch_seconds(reply[2].number() / 1000)};
}

std::vector<Renewal> renew(std::span<const Partition* const> partitions, std::string_view owner,
                           Duration timeout) {
  const auto call = [&](const Keyspace& keys) {
    Command renewal{scripts::renew};
    Renewal::add_keys(renewal, keys, owner);
    return std::move(renewal.add(owner, to_milliseconds(timeout)));
  };
  std::vector<Renewal> renewals;
  std::ranges::transform(ask_each(partitions, call), std::back_inserter(renewals), Renewal::from);
  return renewals;
}

std::vector<std::vector<ExpiringOwner>> expiring_owners(
    std::span<const Partition* const> partitions, Duration within) {
  const auto call = [&](const Keyspace& keys) {
    return Command{scripts::overdue}.keys(keys.owners()).add(to_milliseconds(within), 1000);
  };
  std::vector<std::vector<ExpiringOwner>> found;
  for (const redis::Reply& reply : ask_each(partitions, call)) {
    std::vector<ExpiringOwner>& owners = found.emplace_back();
    for (const redis::Reply& owner : reply.elements)
      owners.push_back({owner[0].text, owner[1].integer == 1});
  }
  return found;
}

std::vector<std::string> overdue_owners(const Partition& partition) {
  const auto found = expiring_owners(std::array{&partition}, Duration::zero());
  std::vector<std::string> owners;
  std::ranges::transform(found.front(), std::back_inserter(owners), &ExpiringOwner::identity);
  return owners;
}

Ownership read_ownership(const Partition& partition, std::string_view owner) {
  const redis::Reply hash =
      partition.database.call(Command{"HGETALL", partition.keys.owned(owner)});
  Ownership ownership;
  for (std::size_t word = 0; word + 1 < hash.elements.size(); word += 2) {
    const std::string_view field = hash[word].text;
    const std::string& value = hash[word + 1].text;
    if (const auto number = parse_number<std::int64_t>(field)) {
      ownership.lists.emplace(*number, partition.keys.queue_name(value));
    } else if (constexpr auto prefix = "slots "sv; field.starts_with(prefix)) {
      const auto [key_size, rest] = split_number(field.substr(prefix.size()), ' ');
      ownership.slots.emplace_back(rest.substr(0, key_size), rest.substr(key_size));
    } else {
      read_evidence(field, value, ownership.evidence);
    }
  }
  return ownership;
}

InFlightList read_list(const Partition& partition, std::string_view owner, std::int64_t number,
                       std::string queue) {
  return to_list(number, std::move(queue),
                 partition.database.call(read_list_command(partition.keys, owner, number)));
}

InFlightPage read_list_page(const Partition& partition, std::string_view owner, std::int64_t number,
                            std::size_t skipped) {
  constexpr std::size_t most_jobs = 1000;
  constexpr std::size_t most_bytes = std::size_t{1} << 20;
  Command call{scripts::read_list_page};
  call.keys(partition.keys.in_flight(owner, number)).add(skipped, most_jobs, most_bytes);
  redis::Reply reply = partition.database.call(call);
  InFlightPage page{.payloads = texts(std::move(reply[1]))};
  if (page.payloads.empty()) return page;
  std::ranges::reverse(page.payloads);
  page.first_index = static_cast<std::uint32_t>(reply[0].integer - skipped - page.payloads.size());
  return page;
}

SlotEntry slot_entry(const Keyspace& keys, std::string_view owner,
                     const ParkedQueue& parked_queue) {
  std::string field = fmt::format("{} {}", owner, parked_queue.parked_class.queue);
  if (parked_queue.parked_class.shard > 0)
    field += fmt::format("\n{}", parked_queue.parked_class.shard);
  return {keys.slots(parked_queue), std::move(field)};
}

void free_slots(const Partition& partition, std::string_view owner, const SlotEntry& entry) {
  const auto& [key, field] = entry;
  const std::string reminder = fmt::format("slots {} {}{}", key.size(), key, field);
  const Command free{"HDEL", key, field};
  const redis::Reply reply = partition.database.attempt({&free, 1}).front();
  if (!reply.is_error("WRONGTYPE")) redis::throw_if_refused(free, reply);
  partition.database.call(Command{"HDEL", partition.keys.owned(owner), reminder});
}

bool leave(const Partition& partition, std::string_view owner, Duration delay) {
  return remove_owner(partition, owner, std::to_string(to_milliseconds(delay)));
}

bool remove_dead_owner(const Partition& partition, std::string_view owner) {
  return remove_owner(partition, owner, "dead");
}

}  // namespace interlock::store
