#include "clickhouse/mirror/capture.hpp"

#include <fmt/format.h>

#include "support/digest.hpp"

namespace interlock::clickhouse {
namespace {

// The inner block keeps the application's writes working when a key is renamed, retyped or dropped.
// It writes nothing, so it takes no transaction id.
constexpr const char* function_body = R"(
DECLARE
  old_key {events};
  new_key {events};
BEGIN
  BEGIN
    {read_keys}
  EXCEPTION WHEN OTHERS THEN
    old_key := NULL;
    new_key := NULL;
  END;
  IF TG_OP <> 'INSERT' THEN
    INSERT INTO {events} VALUES (old_key.*);
  END IF;
  IF TG_OP = 'INSERT' OR (TG_OP = 'UPDATE' AND new_key IS DISTINCT FROM old_key) THEN
    INSERT INTO {events} VALUES (new_key.*);
  END IF;
  RETURN NULL;
END)";

// The function runs with its owner's rights, so the application needs none, and nobody else may
// attach it to a table. The condition keeps the events table from being dropped under the trigger.
constexpr const char* create_all = R"(
  CREATE TABLE {events} ({columns});
  ALTER TABLE {events} REPLICA IDENTITY FULL;
  CREATE SEQUENCE {sequence} OWNED BY {events}.key_1;
  CREATE FUNCTION {events}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp AS {body};
  REVOKE ALL ON FUNCTION {events}() FROM PUBLIC;
  GRANT EXECUTE ON FUNCTION {events}() TO {owner};
  CREATE TRIGGER {name} AFTER INSERT OR UPDATE OR DELETE ON {source} FOR EACH ROW
    WHEN ({events_text}::regclass IS NOT NULL) EXECUTE FUNCTION {events}();
  ALTER TABLE {source} ENABLE ALWAYS TRIGGER {name})";

// TRUNCATE and whatever rewrites a table give it a new file. Disabling the trigger for a while, or
// detaching a partition for a while, leaves a new version of the trigger's row.
constexpr const char* select_relations = R"(
  WITH RECURSIVE members (member) AS (
    SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN members ON inhparent = member
    WHERE NOT inhdetachpending)
  SELECT member, concat_ws(' ', member, relfilenode, pg_trigger.xmin,
                           (SELECT relfilenode FROM pg_class WHERE oid = to_regclass($2))),
    coalesce(tgenabled = 'A', false), relpersistence = 'p', member::regclass
  FROM members JOIN pg_class ON pg_class.oid = member
  LEFT JOIN pg_trigger ON tgrelid = member AND tgfoid = to_regprocedure($2 || '()')
  ORDER BY 1)";

/// One that needs no quotes, and leaves room for a suffix within PostgreSQL's 63 bytes.
std::string object_name(const std::string& sync) {
  const std::string plain =
      sync.substr(0, sync.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_")).substr(0, 28);
  return "interlock_mirror_" + (plain == sync ? sync : plain + '_' + sha256_hex(sync).substr(0, 8));
}

std::string event_columns(const SourceTable& source) {
  std::vector<std::string> columns;
  for (const SourceTable::Column& column : source.key()) {
    columns.push_back(fmt::format("key_{} {}", columns.size() + 1,
                                  column.type.name == "varchar" ? "text" : column.type.sql));
  }
  return fmt::format("{}", fmt::join(columns, ", "));
}

}  // namespace

std::string each_key(const SourceTable& source, std::string_view pattern,
                     std::string_view separator) {
  std::vector<std::string> parts;
  for (const SourceTable::Column& column : source.key()) {
    parts.push_back(
        fmt::format(fmt::runtime(pattern), fmt::format("key_{}", parts.size() + 1), column.sql));
  }
  return fmt::format("{}", fmt::join(parts, separator));
}

// It lives beside the other tables of syncs, or where those would be made.
Capture::Capture(postgres::Connection& postgres, const std::string& sync)
    : postgres_{postgres}, name_{object_name(sync)} {
  const postgres::Result schema = postgres.query(
      "SELECT coalesce((SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = "
      "to_regclass('interlock_clickhouse_mirrors')), quote_ident(current_schema()), 'public')");
  events_table_ = schema[0].text(0) + '.' + name_;
  sequence_ = events_table_ + "_versions";
}

std::string Capture::key_definition(const SourceTable& source) {
  std::string definition;
  for (const SourceTable::Column& column : source.key()) {
    const PostgresType& type = column.type;
    definition += fmt::format("{} {} {}\n", column.sql, type.name,
                              type.name == "varchar" ? -1 : type.modifier);
  }
  return definition;
}

std::optional<std::vector<Relation>> Capture::watched_relations(const SourceTable& source) const {
  std::vector<Relation> relations;
  bool is_watched = true;
  for (const postgres::Row row : postgres_.query(select_relations, source.oid, events_table_)) {
    if (!row.boolean(3)) {
      throw Error{fmt::format("{} cannot be mirrored: {} is unlogged, so a crash would empty it",
                              source.sql, row.view(4))};
    }
    is_watched = is_watched && row.boolean(2);
    relations.push_back({row.integer(0), row.text(1)});
  }
  return is_watched ? std::optional{std::move(relations)} : std::nullopt;
}

void Capture::lock() const {
  postgres_.query(
      "SELECT pg_advisory_xact_lock(hashtext('interlock_clickhouse_mirrors'), hashtext($1))",
      name_);
}

std::int64_t Capture::next_version() const {
  return postgres_
      .query(
          "SELECT setval($1, greatest(nextval($1), (extract(epoch FROM clock_timestamp()) * "
          "1000000)::bigint))",
          sequence_)[0]
      .integer(0);
}

void Capture::raise_versions_above(std::int64_t version) const {
  postgres_.query("SELECT setval($1, greatest(nextval($1), $2))", sequence_, version);
}

void Capture::create(const SourceTable& source) const {
  const std::string body = fmt::format(
      fmt::runtime(function_body), fmt::arg("events", events_table_),
      fmt::arg("read_keys",
               each_key(source, "old_key.{0} := OLD.{1}; new_key.{0} := NEW.{1};", "\n    ")));
  postgres_.script(
      fmt::format(fmt::runtime(create_all), fmt::arg("events", events_table_),
                  fmt::arg("events_text", postgres_.literal(events_table_)),
                  fmt::arg("columns", event_columns(source)), fmt::arg("sequence", sequence_),
                  fmt::arg("body", postgres_.literal(body)), fmt::arg("owner", source.owner),
                  fmt::arg("name", name_), fmt::arg("source", source.sql)));
}

void Capture::drop() const {
  postgres_.script(fmt::format("DROP FUNCTION IF EXISTS {0}() CASCADE; DROP TABLE IF EXISTS {0}",
                               events_table_));
}

}  // namespace interlock::clickhouse
