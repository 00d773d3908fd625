#include "clickhouse/scratch.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "support/digest.hpp"
#include "support/random.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse {
namespace {

constexpr std::string_view scratch_prefix = "interlock_rebuild_";
constexpr std::string_view old_prefix = "interlock_old_";
/// `_20270102150405_ab12`.
constexpr std::size_t old_suffix_length = 20;

std::string successor_role(const Table& target) {
  return "next_" + target.uuid.substr(0, 8);
}

/// The name with only what needs no quotes.
std::string to_plain(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

std::string starting_with(std::string_view prefix) {
  return fmt::format("database = currentDatabase() AND startsWith(name, {})", quote_string(prefix));
}

std::vector<std::string> drop_views_named(const Client& client, std::string_view prefix,
                                          const std::set<std::string>& keep) {
  std::vector<std::string> names;
  for (const Row& row :
       client.select({"SELECT name FROM system.tables WHERE engine = 'MaterializedView' AND " +
                      starting_with(prefix)})) {
    if (keep.contains(row.text(0))) continue;
    client.execute({"DROP VIEW IF EXISTS " + quote_name(names.emplace_back(row.text(0)))});
  }
  return names;
}

void drop_tables(const Client& client, const std::vector<std::string>& names) {
  if (names.empty()) return;
  client.execute({"DROP TABLE IF EXISTS " + quote_names(names),
                  {},
                  {{"max_table_size_to_drop", "0"},
                   {"database_atomic_wait_for_drop_and_detach_synchronously", "0"}}});
}

}  // namespace

Scratch::Scratch(const std::string& database, const std::string& view)
    : tag_{sha256_hex(database + '.' + view).substr(0, 8)},
      prefix_{fmt::format("{}{}_", scratch_prefix, tag_)} {}

std::string Scratch::new_name(std::string_view role) const {
  return fmt::format("{}{}_{}", prefix_, role, random_hex(4));
}

std::string Scratch::create(const Client& client, std::string_view role, const Table& model,
                            std::string_view settings) const {
  std::string name = new_name(role);
  client.execute({fmt::format("CREATE TABLE {} AS {}{}{}", name, model.name.sql(),
                              settings.empty() ? "" : " SETTINGS ", settings)});
  return name;
}

std::string Scratch::create_successor(const Client& client, const Table& target) const {
  return create(client, successor_role(target) + '_' + to_plain(target.name.name), target);
}

std::vector<Table> Scratch::list(const Client& client) const {
  return find_tables(client, starting_with(prefix_));
}

void Scratch::drop_views(const Client& client, const std::set<std::string>& keep) const {
  drop_views_named(client, prefix_, keep);
}

std::vector<std::string> Scratch::sweep(const Client& client, std::set<std::string> keep,
                                        const std::vector<std::string>& keep_not,
                                        const std::string& target,
                                        const std::function<void()>& drain) const {
  std::vector<Table> tables = list(client);
  for (const Table& table : tables) {
    if (table.engine == "MaterializedView") keep.insert({table.name.name, table.target().name});
  }
  std::erase_if(tables, [&](const Table& table) { return keep.contains(table.name.name); });
  if (!tables.empty()) drain();
  std::vector<std::string> kept;
  std::vector<std::string> spare;
  for (const Table& table : tables) {
    const std::string& name = table.name.name;
    const std::string start = prefix_ + successor_role(table);
    if (!name.starts_with(start) || std::ranges::count(keep_not, table.uuid) > 0) {
      spare.push_back(name);
      continue;
    }
    const std::string own = name.substr(start.size(), name.rfind('_') - start.size());
    const bool is_of_target = own.empty() || own == '_' + to_plain(target);
    kept.push_back(old_table_name(is_of_target ? target : own.substr(1)));
    client.execute({fmt::format("RENAME TABLE {} TO {}", name, quote_name(kept.back()))});
  }
  drop_tables(client, spare);
  return kept;
}

std::string old_table_name(const std::string& target) {
  std::string now = iso8601(wall_now()).substr(0, 19);
  std::erase_if(now, [](unsigned char letter) { return std::isdigit(letter) == 0; });
  return fmt::format("{}{}_{}_{}", old_prefix, target, now, random_hex(2));
}

bool is_old_table_of(const std::string& name, const std::string& target) {
  const std::string start = std::string{old_prefix} + target;
  return name.starts_with(start) && name.size() == start.size() + old_suffix_length;
}

bool is_scratch(const TableName& table) {
  return table.name.starts_with(scratch_prefix);
}

void link(const Client& client, const std::string& into, const TableName& from) {
  client.execute({fmt::format("ALTER TABLE {} ATTACH PARTITION ALL FROM {}", into, from.sql())});
}

void drop_table(const Client& client, const std::string& name) {
  drop_tables(client, {name});
}

std::vector<std::string> drop_shadow_views(const Client& client) {
  return drop_views_named(client, scratch_prefix, {});
}

std::vector<Status::Table> old_tables(const Client& client, const std::string& target) {
  const std::string prefix = std::string{old_prefix} + target;
  std::vector<Status::Table> tables;
  for (const Row& row :
       client.select({fmt::format("SELECT name, ifNull(total_rows, 0), ifNull(total_bytes, 0) FROM "
                                  "system.tables WHERE {} ORDER BY name",
                                  starting_with(prefix))})) {
    if (!target.empty() && !is_old_table_of(row.text(0), target)) continue;
    tables.push_back({row.text(0), row.integer(1), row.integer(2)});
  }
  return tables;
}

}  // namespace interlock::clickhouse
