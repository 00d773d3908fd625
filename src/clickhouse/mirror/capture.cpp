#include "clickhouse/mirror/capture.hpp"

#include <fmt/format.h>

#include "support/digest.hpp"

namespace interlock::clickhouse {
namespace {

// The inner block keeps the application's writes working when a key is renamed, retyped or dropped,
// or the events table is out of reach. It writes nothing, so it takes no transaction id. A change
// that cannot be recorded leaves its transaction's id in a sequence, which is reached by its oid
// and so needs neither the name of a schema nor a right to it.
constexpr const char* function_body = R"(
DECLARE
  can_record boolean := false;
  {declare_keys}
BEGIN
  BEGIN
    LOCK TABLE {events} IN ROW EXCLUSIVE MODE;
    can_record := has_table_privilege({events_text}::text, 'INSERT');
    {read_keys}
  EXCEPTION WHEN OTHERS THEN
    old_key_1 := NULL;
    new_key_1 := NULL;
  END;
  IF NOT can_record THEN
    PERFORM setval(oid, greatest(pg_sequence_last_value(oid), txid_current())) FROM pg_class
    WHERE relname = '{name}_missed' AND relkind = 'S' AND pg_has_role(relowner, 'USAGE');
    RETURN NULL;
  END IF;
  IF TG_OP <> 'INSERT' THEN
    INSERT INTO {events} VALUES ({old_key});
  END IF;
  IF TG_OP = 'INSERT' OR (TG_OP = 'UPDATE' AND ({new_key}) IS DISTINCT FROM ({old_key})) THEN
    INSERT INTO {events} VALUES ({new_key});
  END IF;
  RETURN NULL;
END)";

// The function runs with its owner's rights, so the application needs none, and nobody else may
// attach it to a table. The condition keeps the events table from being dropped under the trigger.
constexpr const char* create_all = R"(
  CREATE TABLE {events} ({columns});
  ALTER TABLE {events} REPLICA IDENTITY FULL;
  CREATE SEQUENCE {sequence} OWNED BY {events}.key_1;
  CREATE SEQUENCE {events}_missed OWNED BY {events}.key_1;
  CREATE FUNCTION {events}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
    SET search_path = pg_catalog, pg_temp AS {body};
  REVOKE ALL ON FUNCTION {events}() FROM PUBLIC;
  GRANT EXECUTE ON FUNCTION {events}() TO {owner};
  CREATE TRIGGER {name} AFTER INSERT OR UPDATE OR DELETE ON {source} FOR EACH ROW
    WHEN ({events_text}::regclass IS NOT NULL) EXECUTE FUNCTION {events}();
  ALTER TABLE {source} ENABLE ALWAYS TRIGGER {name})";

// TRUNCATE and whatever rewrites a table give it a new file. Disabling the trigger for a while, or
// detaching a partition for a while, leaves a new version of the trigger's row.
// A missed change counts twice: when it is made, and when its transaction is sure to have ended.
constexpr const char* select_relations = R"(
  WITH RECURSIVE members (member) AS (
    SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN members ON inhparent = member
    WHERE NOT inhdetachpending
  ), capture AS (
    SELECT pg_proc.oid AS function, concat_ws(' ', relfilenode, missed,
        missed < txid_snapshot_xmin(txid_current_snapshot())) AS stamp
    FROM pg_proc, pg_class, pg_sequence_last_value(to_regclass($2 || '_missed')) AS missed
    WHERE pg_proc.oid = to_regprocedure($2 || '()') AND pg_class.oid = to_regclass($2)
      AND to_regclass($2 || '_missed') IS NOT NULL AND to_regclass($2 || '_versions') IS NOT NULL
      AND strpos(prosrc, 'INSERT INTO ' || $2 || ' ') > 0
      AND has_schema_privilege(proowner, relnamespace, 'USAGE')
      AND has_table_privilege(proowner, pg_class.oid, 'INSERT'))
  SELECT member, concat_ws(' ', member, relfilenode, pg_trigger.xmin, stamp),
    coalesce(tgenabled = 'A', false), relpersistence = 'p', member::regclass
  FROM members JOIN pg_class ON pg_class.oid = member LEFT JOIN capture ON true
  LEFT JOIN pg_trigger ON tgrelid = member AND tgfoid = function
  ORDER BY 1)";

// The function and the events table may have been moved or renamed; the trigger knows them.
constexpr const char* select_drops = R"(
  WITH triggers AS (
    SELECT oid, tgfoid, tgrelid FROM pg_trigger
    WHERE tgfoid = to_regprocedure($2 || '()') OR (tgrelid = $1::oid AND tgname = $3))
  SELECT format('DROP FUNCTION %s CASCADE', tgfoid::regprocedure) FROM triggers
  UNION
  SELECT format('DROP TABLE %s', refobjid::regclass)
  FROM triggers JOIN pg_depend ON classid = 'pg_trigger'::regclass AND objid = triggers.oid
  WHERE refclassid = 'pg_class'::regclass AND deptype = 'n' AND refobjid <> tgrelid
  ORDER BY 1)";

// Partitions are locked one after another, so the wait has to end before a transaction that is
// waiting in turn looks for a deadlock, and becomes its victim.
constexpr const char* set_lock_timeout = R"(
  SELECT set_config('lock_timeout', least($3::int, (
    SELECT greatest(setting::int / 4, 1) FROM pg_settings WHERE name = 'deadlock_timeout' AND EXISTS (
      SELECT FROM pg_class WHERE relkind = 'p'
      AND (oid = $1::oid OR oid IN (SELECT tgrelid FROM pg_trigger WHERE tgname = $2)))))::text, true))";

/// One that needs no quotes, and leaves room for a suffix within PostgreSQL's 63 bytes.
std::string object_name(const std::string& sync) {
  const std::string plain =
      sync.substr(0, sync.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_")).substr(0, 28);
  return "interlock_mirror_" + (plain == sync ? sync : plain + '_' + sha256_hex(sync).substr(0, 8));
}

/// An enum is read by a statement that is planned each time. A session would otherwise keep a plan
/// that fails once the application has replaced the type.
std::string key_assignments(postgres::Connection& postgres, const SourceTable& source) {
  std::vector<std::string> statements;
  for (const SourceTable::Column& column : source.key()) {
    const std::size_t place = statements.size() + 1;
    if (column.type.name == "enum") {
      statements.push_back(fmt::format(
          "EXECUTE {1} INTO old_key_{0}, new_key_{0} USING OLD, NEW;", place,
          postgres.literal(fmt::format("SELECT ($1).{0}::text, ($2).{0}::text", column.sql))));
    } else {
      statements.push_back(
          fmt::format("old_key_{0} := OLD.{1}; new_key_{0} := NEW.{1};", place, column.sql));
    }
  }
  return fmt::format("{}", fmt::join(statements, "\n    "));
}

}  // namespace

std::string each_key(const SourceTable& source, std::string_view pattern,
                     std::string_view separator) {
  std::vector<std::string> parts;
  for (const SourceTable::Column& column : source.key()) {
    const std::string type = column.type.name == "varchar" ? "text" : column.type.sql;
    // A column of the application's own type would keep it from dropping that type.
    const std::string stored_type = column.type.name == "enum" ? "text" : type;
    parts.push_back(fmt::format(fmt::runtime(pattern), fmt::format("key_{}", parts.size() + 1),
                                column.sql, type, stored_type));
  }
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string names_a_key(const SourceTable& source) {
  std::string condition = "key_1 IS NOT NULL";
  for (int place = 0; const SourceTable::Column& column : source.key()) {
    ++place;
    if (column.type.name != "enum") continue;
    condition +=
        fmt::format(" AND key_{} = ANY (enum_range(NULL::{})::text[])", place, column.type.sql);
  }
  return fmt::format("coalesce({}, false)", condition);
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

std::int64_t Capture::last_version() const {
  return postgres_.query("SELECT last_value FROM " + sequence_)[0].integer(0);
}

void Capture::limit_lock_waits(std::chrono::milliseconds most, std::int64_t source_oid) const {
  postgres_.query(set_lock_timeout, source_oid, name_, std::int64_t{most.count()});
}

void Capture::raise_versions_above(std::int64_t version) const {
  postgres_.query("SELECT setval($1, greatest(nextval($1), $2))", sequence_, version);
}

void Capture::create(const SourceTable& source) const {
  const std::string body = fmt::format(
      fmt::runtime(function_body), fmt::arg("events", events_table_),
      fmt::arg("events_text", postgres_.literal(events_table_)), fmt::arg("name", name_),
      fmt::arg("declare_keys", each_key(source, "old_{0} {3}; new_{0} {3};", "\n  ")),
      fmt::arg("read_keys", key_assignments(postgres_, source)),
      fmt::arg("old_key", each_key(source, "old_{0}")),
      fmt::arg("new_key", each_key(source, "new_{0}")));
  postgres_.script(
      fmt::format(fmt::runtime(create_all), fmt::arg("events", events_table_),
                  fmt::arg("events_text", postgres_.literal(events_table_)),
                  fmt::arg("columns", each_key(source, "{0} {3}")), fmt::arg("sequence", sequence_),
                  fmt::arg("body", postgres_.literal(body)), fmt::arg("owner", source.owner),
                  fmt::arg("name", name_), fmt::arg("source", source.sql)));
}

void Capture::drop(std::int64_t source_oid) const {
  for (const postgres::Row row : postgres_.query(select_drops, source_oid, events_table_, name_)) {
    postgres_.script(row.text(0));
  }
  postgres_.script(fmt::format("DROP FUNCTION IF EXISTS {0}() CASCADE; DROP TABLE IF EXISTS {0}",
                               events_table_));
}

}  // namespace interlock::clickhouse
