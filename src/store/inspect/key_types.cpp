#include "store/inspect/key_types.hpp"

#include <fmt/format.h>

namespace interlock::store {
namespace {

void add_expectations(std::vector<WrongType>& all, const Keyspace& keys,
                      std::span<const std::string> queues) {
  const auto expect = [&](const char* type, std::initializer_list<std::string> names) {
    for (const std::string& name : names) all.push_back({name, "", type});
  };
  expect("set", {keys.queues(), keys.parked_classes()});
  expect("zset", {keys.schedule(), keys.retry(), keys.dead(), keys.owners()});
  expect("hash", {keys.cron_ticks()});
  if (!keys.is_shard()) {
    expect("set", {keys.processes()});
    expect("hash", {keys.controls()});
    expect("list", {keys.audit()});
    expect("string", {keys.controls_version()});
  }
  for (const std::string& queue : queues) {
    if (keys.holds(queue)) expect("list", {keys.queue(queue)});
  }
}

}  // namespace

std::string WrongType::describe() const {
  return fmt::format("holds a {}, not a {}", found, expected);
}

std::vector<WrongType> find_wrong_types(std::span<const Partition* const> partitions,
                                        std::span<const std::string> queues) {
  if (partitions.empty()) return {};
  std::vector<WrongType> keys;
  for (const Partition* partition : partitions) add_expectations(keys, partition->keys, queues);
  std::vector<redis::Command> questions;
  questions.reserve(keys.size());
  for (const WrongType& each : keys) questions.emplace_back("TYPE", each.key);
  for (auto key = keys.begin();
       redis::Reply & type : partitions.front()->database.call(questions)) {
    (key++)->found = std::move(type.text);
  }
  std::erase_if(
      keys, [](const WrongType& key) { return key.found == "none" || key.found == key.expected; });
  return keys;
}

}  // namespace interlock::store
