#include "clickhouse/mirror/mirror_state.hpp"

#include <fmt/format.h>

#include "clickhouse/mirror/mirror.hpp"
#include "clickhouse/sync/sync_tables.hpp"

namespace interlock::clickhouse {
namespace {

/// For a row of pg_class. It is a guess until the table has been analysed.
constexpr std::string_view rows_in_a_page =
    "CASE WHEN reltuples > 0 AND relpages > 0 THEN greatest(reltuples / relpages, 1) ELSE 50 END";
constexpr std::string_view pages_of_relation =
    "coalesce(pg_relation_size(given.relation), 0) / current_setting('block_size')::int";
/// Bounds a step's temporary file, and how long it holds up changes of the table's schema.
constexpr int most_pages = 4096;

template <class Member>
std::vector<Member> each(const std::vector<Relation>& relations, Member Relation::* member) {
  std::vector<Member> values;
  values.reserve(relations.size());
  for (const Relation& relation : relations) values.push_back(relation.*member);
  return values;
}

}  // namespace

std::optional<MirrorState> MirrorState::load(postgres::Connection& postgres,
                                             const std::string& sync) {
  if (!has_mirror_tables(postgres)) return std::nullopt;
  const postgres::Result found = postgres.query(
      "SELECT key_definition, target, target_identity, column_types, shape, sweep_below "
      "FROM interlock_clickhouse_mirrors WHERE sync = $1",
      sync);
  if (found.empty()) return std::nullopt;
  const postgres::Row row = found[0];
  MirrorState state{sync, row.text(0), row.text(1), row.text(2), row.text(3), row.text(4)};
  if (!row.is_null(5)) state.sweep_below = row.integer(5);
  return state;
}

void MirrorState::save(postgres::Connection& postgres) const {
  postgres.query(
      "INSERT INTO interlock_clickhouse_mirrors VALUES ($1, $2, $3, $4, $5, $6, $7) "
      "ON CONFLICT (sync) DO UPDATE SET key_definition = $2, target = $3, target_identity = $4, "
      "column_types = $5, shape = $6, sweep_below = $7",
      sync, key_definition, target, target_identity, column_types, shape, sweep_below);
}

void MirrorState::erase(postgres::Connection& postgres) const {
  postgres.query("DELETE FROM interlock_clickhouse_mirrors WHERE sync = $1", sync);
}

std::vector<std::string> installed_mirrors(postgres::Connection& postgres) {
  std::vector<std::string> names;
  if (!has_mirror_tables(postgres)) return names;
  for (const postgres::Row row :
       postgres.query("SELECT sync FROM interlock_clickhouse_mirrors ORDER BY sync")) {
    names.push_back(row.text(0));
  }
  return names;
}

bool Copies::is_valid_for(const std::vector<Relation>& relations) const {
  return postgres_
      .query(
          "SELECT coalesce(bool_and(stamp = ANY ($2)), false) FROM interlock_clickhouse_copies "
          "WHERE sync = $1",
          sync_, each(relations, &Relation::stamp))[0]
      .boolean(0);
}

void Copies::add(const std::vector<Relation>& relations) const {
  postgres_.query(
      fmt::format("INSERT INTO interlock_clickhouse_copies (sync, stamp, relation, end_page) "
                  "SELECT $1, stamp, relation, {} FROM unnest($2::text[], $3::oid[]) AS given "
                  "(stamp, relation) WHERE stamp NOT IN (SELECT stamp FROM "
                  "interlock_clickhouse_copies WHERE sync = $1)",
                  pages_of_relation),
      sync_, each(relations, &Relation::stamp), each(relations, &Relation::oid));
}

void Copies::clear() const {
  postgres_.query("DELETE FROM interlock_clickhouse_copies WHERE sync = $1", sync_);
}

std::optional<Copies::Step> Copies::take(std::int64_t rows) const {
  const postgres::Result taken = postgres_.query(fmt::format(R"(
        WITH step AS (
          SELECT stamp, next_page AS first_page, least(ceil($2::float8 / {}), {})::bigint AS pages
          FROM interlock_clickhouse_copies LEFT JOIN pg_class ON oid = relation
          WHERE sync = $1 AND next_page < end_page ORDER BY stamp LIMIT 1)
        UPDATE interlock_clickhouse_copies AS copies SET next_page = least(first_page + pages, end_page)
        FROM step WHERE sync = $1 AND copies.stamp = step.stamp
        RETURNING relation::regclass, first_page, next_page)",
                                                             rows_in_a_page, most_pages),
                                                 sync_, rows);
  if (taken.empty()) return std::nullopt;
  return Step{taken[0].text(0), taken[0].integer(1), taken[0].integer(2)};
}

std::optional<std::int64_t> Copies::rows_left(const std::vector<Relation>& relations,
                                              bool from_the_start) const {
  const postgres::Result left = postgres_.query(
      fmt::format("SELECT nullif(sum(coalesce(end_page - next_page, {}) * {})::bigint, 0) FROM "
                  "unnest($2::text[], $3::oid[]) AS given (stamp, relation) JOIN pg_class ON oid = "
                  "given.relation LEFT JOIN interlock_clickhouse_copies AS copies ON sync = $1 AND "
                  "copies.stamp = given.stamp AND NOT $4",
                  pages_of_relation, rows_in_a_page),
      sync_, each(relations, &Relation::stamp), each(relations, &Relation::oid), from_the_start);
  return left[0].is_null(0) ? std::nullopt : std::optional{left[0].integer(0)};
}

}  // namespace interlock::clickhouse
