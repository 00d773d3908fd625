#include "clickhouse/writers_redis.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include <fmt/format.h>

#include "clickhouse/client/catalog.hpp"
#include "clickhouse/client/log_table.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

/// The last row of each address counts, and one without an id takes it off the record.
constexpr LogTable table{"redis", "sequence UInt64, address String, id String", "sequence"};

/// An id tells one Redis under any address. An address tells it after it has lost its id.
class RedisRecord {
 public:
  explicit RedisRecord(Site& site) : site_{site}, topology_{site.topology()} {
    std::multimap<std::int64_t, Row> rows;
    for (const LogTable::Copy& copy :
         table.read(site.clickhouse(), topology_, "sequence, address, id", "")) {
      for (const Row& row : copy.result) rows.emplace(row.integer(0), row);
    }
    for (const auto& [sequence, row] : rows) {
      last_sequence_ = sequence;
      ids_[row.text(1)] = row.text(2);
    }
    std::erase_if(ids_, [](const auto& entry) { return entry.second.empty(); });
  }

  /// The first address of a Redis that is not the site's.
  std::optional<std::string> stranger() const {
    const std::optional<std::string> own_id = site_.find_redis_id();
    for (const auto& [address, id] : ids_) {
      if (id != own_id && !was_own(id)) return address;
    }
    return std::nullopt;
  }

  /// Leaves the site's Redis on record, and removes those whose ids `is_gone` picks.
  void update(const std::function<bool(const std::string&)>& is_gone) {
    const std::string own_id = site_.redis_id();
    std::string rows;
    const auto add = [&](const std::string& address, const std::string& id) {
      rows += fmt::format("{}\t{}\t{}\n", ++last_sequence_, escape(address), id);
    };
    for (const auto& [address, id] : ids_) {
      if (id != own_id && (was_own(id) || is_gone(id))) add(address, "");
    }
    if (std::ranges::none_of(ids_, [&](const auto& entry) { return entry.second == own_id; })) {
      add(site_.redis_address, own_id);
    }
    if (rows.empty()) return;
    const Client node = site_.clickhouse().on_one_node();
    if (engine_of(node, {"", "interlock_redis"}).empty()) table.create(node, topology_);
    table.append(node, topology_, "sequence, address, id", rows);
  }

 private:
  bool was_own(const std::string& id) const {
    const auto here = ids_.find(site_.redis_address);
    return here != ids_.end() && here->second == id;
  }

  Site& site_;
  Topology topology_;
  std::map<std::string, std::string> ids_;
  std::int64_t last_sequence_ = 0;
};

}  // namespace

void require_writers_redis(Site& site) {
  const std::optional<std::string> other = RedisRecord{site}.stranger();
  if (!other) return;
  throw Error{fmt::format(
      "the writers of this database register in another Redis, {}, and would not notice a pause in "
      "{}. Set REDIS_URL as the servers have it. If no server uses that other Redis any more, or "
      "it "
      "is this one after a loss of its data, run `interlock clickhouse migrate --accept-redis`",
      printable(*other), site.redis_address)};
}

void record_writers_redis(Site& site, const std::string& former_id) {
  RedisRecord{site}.update([&](const std::string& id) { return id == former_id; });
}

void accept_writers_redis(Site& site) {
  RedisRecord{site}.update([](const std::string&) { return true; });
}

}  // namespace interlock::clickhouse
