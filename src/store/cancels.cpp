#include "store/cancels.hpp"

#include <algorithm>
#include <random>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "store/controls.hpp"
#include "store/inflight/cursors.hpp"
#include "store/scripts.hpp"
#include "support/text.hpp"

namespace interlock::store {
namespace {

using redis::Command;

std::string encode(const Keyspace& keys) {
  return keys.is_shard() ? fmt::format("{} {}", keys.shard(), keys.only_queue()) : "";
}

Keyspace decode(std::string_view text) {
  const std::size_t space = text.find(' ');
  if (space == std::string_view::npos) return {};
  return Keyspace::of_shard(text.substr(space + 1),
                            parse_number<int>(text.substr(0, space)).value_or(0));
}

Command change_cancels(Store& store, const auto& script) {
  const Keyspace& home = store.home().keys;
  Command call{script};
  call.keys(home.cancels(), home.controls_version());
  return call;
}

}  // namespace

std::int64_t add_cancel(Store& store, const Partition& partition, std::string_view jid) {
  if (store.database.call(Command{"HLEN", store.home().keys.cancels()}).integer >= most_cancels) {
    throw Error{fmt::format("{} cancels are stored in {}, which is the most; nothing was changed",
                            most_cancels, store.home().keys.cancels())};
  }
  // The mark goes first, because an entry without one counts as spent.
  Command mark{scripts::mark_cancelled};
  call_confirmed(store, mark.keys(partition.keys.cursor(jid)).add(cursor_lifetime.count()));
  return call_confirmed(
      store, change_cancels(store, scripts::add_cancel).add(jid, encode(partition.keys)));
}

Cancels read_cancels(Store& store) {
  const redis::Reply hash = store.database.call(Command{"HGETALL", store.home().keys.cancels()});
  Cancels cancels;
  for (std::size_t word = 0; word + 1 < hash.elements.size(); word += 2) {
    cancels.emplace(hash[word].text, decode(hash[word + 1].text));
  }
  return cancels;
}

std::vector<bool> are_cancelled(const Partition& partition, std::span<const std::string> jids) {
  std::vector<bool> marks;
  if (jids.empty()) return marks;
  Command find{scripts::find_cancelled};
  for (const std::string& jid : jids) find.keys(partition.keys.cursor(jid));
  const redis::Reply found = partition.database.call(find);
  for (const redis::Reply& mark : found.elements) marks.push_back(mark.integer == 1);
  return marks;
}

std::int64_t remove_spent_cancels(Store& store, const Cancels& cancels) {
  constexpr int sample_size = 200;
  std::vector<std::pair<std::string, Keyspace>> sample;
  std::sample(cancels.begin(), cancels.end(), std::back_inserter(sample), sample_size,
              std::minstd_rand{std::random_device{}()});
  std::map<const Partition*, std::vector<std::string>> shares;
  for (auto& [jid, keys] : sample) shares[&store.partition(keys)].push_back(std::move(jid));

  Command removal = change_cancels(store, scripts::remove_cancels);
  std::int64_t spent = 0;
  for (const auto& [partition, jids] : shares) {
    for (std::size_t index = 0; const bool is_marked : are_cancelled(*partition, jids)) {
      const std::string& jid = jids[index++];
      if (is_marked) continue;
      removal.add(jid);
      ++spent;
    }
  }
  if (spent > 0) store.database.call(removal);
  return spent;
}

}  // namespace interlock::store
