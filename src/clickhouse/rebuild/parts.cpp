#include "clickhouse/rebuild/parts.hpp"

#include <algorithm>
#include <set>

namespace interlock::clickhouse::rebuild {

Parts::Parts(const Client& client, const TableName& table) {
  const std::string database =
      table.database.empty() ? "currentDatabase()" : quote_string(table.database);
  for (const Row& row : client.select(
           {"SELECT name, partition_id, hash_of_all_files, min_block_number, max_block_number, "
            "data_version FROM system.parts WHERE active AND rows > 0 AND database = " +
            database + " AND table = " + quote_string(table.name)})) {
    parts_.push_back(
        {row.text(0), row.text(1), row.text(2), row.integer(3), row.integer(4), row.integer(5)});
  }
}

std::map<std::string, std::int64_t> Parts::mark() const {
  std::map<std::string, std::int64_t> last;
  for (const Part& part : parts_) {
    last[part.partition] = std::max(last[part.partition], part.last_block);
  }
  return last;
}

std::vector<std::string> Parts::partitions() const {
  std::set<std::string> ids;
  for (const Part& part : parts_) {
    if (!part.is_patch()) ids.insert(part.partition);
  }
  return {ids.begin(), ids.end()};
}

bool Parts::has_patches() const {
  return std::ranges::any_of(parts_, &Part::is_patch);
}

bool Parts::has_only_grown_since(const Parts& earlier) const {
  std::int64_t horizon = 0;
  for (const Part& part : earlier.parts_)
    horizon = std::max({horizon, part.last_block, part.version});
  std::map<std::string, std::int64_t> first;
  for (const Part& part : parts_) {
    if (part.version > horizon && part.version != part.first_block) return false;
    std::int64_t& block = first.try_emplace(part.partition, part.first_block).first->second;
    block = std::min(block, part.first_block);
  }
  return std::ranges::all_of(earlier.parts_, [&](const Part& part) {
    const auto found = first.find(part.partition);
    return part.is_patch() || (found != first.end() && found->second <= part.first_block);
  });
}

std::vector<std::string> Parts::missing_from(const Parts& other) const {
  std::multiset<std::string> hashes;
  for (const Part& part : other.parts_) hashes.insert(part.hash);
  std::vector<std::string> names;
  for (const Part& part : parts_) {
    if (hashes.extract(part.hash).empty()) names.push_back(part.name);
  }
  return names;
}

Marks marks_of(const Client& client, const std::vector<TableName>& tables) {
  Marks marks;
  marks.reserve(tables.size());
  for (const TableName& table : tables) marks.push_back(Parts{client, table}.mark());
  return marks;
}

}  // namespace interlock::clickhouse::rebuild
