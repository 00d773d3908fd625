#include "store/holders.hpp"

#include "store/scripts.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::store {
namespace {

using namespace std::string_view_literals;
using redis::Command;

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

bool remove_holder(Store& store, std::string_view holder, std::string_view mode) {
  const Keyspace& keys = store.keys;
  Command call{scripts::leave};
  call.keys(keys.holders(), keys.held(holder), keys.processes(), keys.process(holder),
            keys.work(holder), keys.workers(holder), keys.signals(holder));
  call.add(holder, mode);
  for (const auto& [key, field] : read_holdings(store, holder).slots) call.keys(key).add(field);
  return store.database.call(call).integer == 1;
}

}  // namespace

bool Batch::is_settled(std::string_view payload) {
  return payload == "\0settled"sv;
}

Command read_batch_command(const Keyspace& keys, std::string_view holder, std::int64_t number) {
  return std::move(Command{"LRANGE", keys.batch(holder, number), 0, -1}.pack_reply());
}

Batch to_batch(std::int64_t number, std::string queue, redis::Reply jobs) {
  auto bytes = std::make_shared<const std::string>(std::move(jobs.text));
  return {number, std::move(queue), redis::unpack(*bytes), bytes};
}

std::vector<std::string> all_holders(Store& store) {
  return texts(store.database.call(Command{"ZRANGE", store.keys.holders(), 0, -1}));
}

std::vector<std::string> overdue_holders(Store& store) {
  return texts(store.database.call(Command{scripts::overdue}.keys(store.keys.holders()).add(1000)));
}

Holdings read_holdings(Store& store, std::string_view holder) {
  const redis::Reply hash = store.database.call(Command{"HGETALL", store.keys.held(holder)});
  Holdings holdings;
  for (std::size_t word = 0; word + 1 < hash.elements.size(); word += 2) {
    const std::string_view field = hash[word].text;
    const std::string& value = hash[word + 1].text;
    if (const auto number = parse_number<std::int64_t>(field)) {
      holdings.batches.emplace(*number, store.keys.queue_name(value));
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

Batch read_batch(Store& store, std::string_view holder, std::int64_t number, std::string queue) {
  return to_batch(number, std::move(queue),
                  store.database.call(read_batch_command(store.keys, holder, number)));
}

void leave(Store& store, std::string_view holder, Duration delay) {
  remove_holder(store, holder, std::to_string(to_milliseconds(delay)));
}

bool remove_dead_holder(Store& store, std::string_view holder) {
  return remove_holder(store, holder, "dead");
}

}  // namespace interlock::store
