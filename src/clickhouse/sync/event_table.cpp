#include "clickhouse/sync/event_table.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace interlock::clickhouse {
namespace {

constexpr std::int64_t pages_in_a_stripe = 1024;

/// `$1` with its partitions and the tables that inherit from it, as `family`.
constexpr std::string_view with_family = R"(
  WITH RECURSIVE members (member) AS (
    SELECT $1::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN members ON inhparent = member
  ), family AS (SELECT oid, oid::regclass AS name, relkind, relreplident, relnamespace, relname
                FROM pg_class JOIN members ON oid = member) )";

/// What shows that a table holds more than events.
constexpr std::string_view signs_of_other_use = R"(
  SELECT format('%s refers to it with a foreign key', conrelid::regclass)
  FROM family JOIN pg_constraint ON confrelid = family.oid
  UNION ALL
  SELECT format('the trigger %I runs when its rows are deleted', tgname)
  FROM family JOIN pg_trigger ON tgrelid = family.oid
  WHERE NOT tgisinternal AND tgtype & 8 <> 0 AND tgenabled <> 'D'
  UNION ALL
  SELECT format('the rule %I applies when its rows are deleted', rulename)
  FROM family JOIN pg_rewrite ON ev_class = family.oid WHERE ev_type = '4')";

/// The statement that marks the table as one of events, unless its comment does so already.
constexpr const char* missing_mark = R"(
  SELECT format('COMMENT ON TABLE %s IS %L', $1::regclass, concat_ws(' ', comment, 'interlock:events'))
  FROM obj_description($1::regclass, 'pg_class') AS comment
  WHERE strpos(coalesce(comment, ''), 'interlock:events') = 0)";

/// What keeps a sync from taking every event.
constexpr std::string_view obstacles = R"(
  SELECT format('%s is not a table, so it cannot hold events', name)
  FROM family WHERE relkind NOT IN ('r', 'p')
  UNION ALL
  SELECT format('row security may hide events in %s. Turn it off, or give the role BYPASSRLS', name)
  FROM family WHERE row_security_active(oid)
  UNION ALL
  SELECT format('%1$s is in the publication %2$I and has no replica identity, so its events cannot '
                'be deleted. Fix that with: ALTER TABLE %1$s REPLICA IDENTITY FULL', name, pubname)
  FROM family, pg_publication
  WHERE relkind = 'r' AND pubdelete AND relreplident <> 'f'
    AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = family.oid
                    AND (indisreplident OR (indisprimary AND relreplident = 'd')))
    AND EXISTS (SELECT FROM pg_get_publication_tables(pubname::text) AS published
                WHERE published.relid = family.oid
                   OR published.relid IN (SELECT pg_partition_ancestors(family.oid))))";

postgres::Result ask_family(postgres::Connection& postgres, const std::string& table,
                            std::string_view select) {
  return postgres.query(fmt::format("{}{}", with_family, select), table);
}

}  // namespace

EventPass::EventPass(postgres::Connection& postgres, const std::string& table, int worker,
                     int workers)
    : postgres_{postgres} {
  std::int64_t number = 0;
  for (const postgres::Row leaf : ask_family(
           postgres, table,
           "SELECT name, coalesce(pg_relation_size(oid), 0) / "
           "current_setting('block_size')::int FROM family WHERE relkind = 'r' ORDER BY oid")) {
    // Each table starts with a different worker, and a stripe's owner never depends on sizes.
    std::int64_t owner = number++;
    for (std::int64_t page = 0; page < leaf.integer(1); page += pages_in_a_stripe) {
      if (owner++ % workers != worker) continue;
      stripes_.push_back(
          {leaf.text(0), fmt::format("({},0)", page),
           fmt::format("({},0)", std::min(page + pages_in_a_stripe, leaf.integer(1)))});
    }
  }
  std::ranges::reverse(stripes_);
}

std::optional<std::string> EventPass::next_batch(std::int64_t batch_size) {
  for (; !stripes_.empty(); stripes_.pop_back()) {
    Stripe& stripe = stripes_.back();
    const postgres::Result last = postgres_.query(
        fmt::format("SELECT max(ctid) FROM (SELECT ctid FROM ONLY {} WHERE ctid > '{}' AND "
                    "ctid < '{}' LIMIT {}) AS batch",
                    stripe.table, stripe.after, stripe.end, batch_size));
    if (last[0].is_null(0)) continue;
    const std::string after = std::exchange(stripe.after, last[0].text(0));
    return fmt::format("ONLY {} WHERE ctid > '{}' AND ctid <= '{}'", stripe.table, after,
                       stripe.after);
  }
  return std::nullopt;
}

void require_event_table(postgres::Connection& postgres, const std::string& table) {
  if (const postgres::Result signs = ask_family(postgres, table, signs_of_other_use);
      !signs.empty()) {
    throw Error{fmt::format(
        "{} cannot be an events table, which a sync empties: {}. To keep a copy of it in "
        "ClickHouse, write `mirror:` in place of `events:`",
        table, signs[0].view(0))};
  }
  if (const postgres::Result found = ask_family(postgres, table, obstacles); !found.empty()) {
    throw Error{found[0].text(0)};
  }
  if (const postgres::Result mark = postgres.query(missing_mark, table); !mark.empty()) {
    throw Error{fmt::format(
        "{} is not marked as an events table, and a sync would empty it. To keep a copy of it in "
        "ClickHouse, write `mirror:` in place of `events:`. If its rows are to be deleted as they "
        "are sent, mark it with: {}",
        table, mark[0].view(0))};
  }
}

// As in GitLab's tables, whose rows say whether they have been sent.
std::string unsent_condition(postgres::Connection& postgres, const std::string& table) {
  const postgres::Result flag = postgres.query(
      "SELECT FROM pg_attribute WHERE attrelid = $1::regclass AND attname = 'processed' AND "
      "atttypid = 'boolean'::regtype",
      table);
  return flag.empty() ? "" : " WHERE processed IS NOT TRUE";
}

std::int64_t count_events(postgres::Connection& postgres, const std::string& table,
                          std::optional<std::int64_t> most) {
  return postgres
      .query(fmt::format("SELECT count(*) FROM (SELECT FROM {}{} LIMIT $1) AS unsent", table,
                         unsent_condition(postgres, table)),
             most)[0]
      .integer(0);
}

}  // namespace interlock::clickhouse
