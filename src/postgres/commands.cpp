#include "postgres/commands.hpp"

#include <fmt/format.h>

#include "postgres/checks.hpp"
#include "postgres/outbox.hpp"
#include "support/host.hpp"
#include "support/time.hpp"

namespace interlock::postgres {
namespace {

constexpr const char* none_parked = "No job is parked in the outbox.";

Connection open_outbox(const Invocation& invocation) {
  Connection database{required_database_url(invocation.settings())};
  require_installed(database, outbox_schema());
  return database;
}

Record status_record(Connection& database) {
  const OutboxStatus status = outbox_status(database);
  return {{"database", database.describe()},
          {"version", outbox_schema().version()},
          {"waiting", status.waiting},
          {"oldest_s", status.oldest_age},
          {"parked", status.parked}};
}

std::vector<Record> parked_rows(Connection& database, std::int64_t most) {
  std::vector<Record> rows;
  for (const Row row :
       database.query("SELECT jid, class, queue, date_part('epoch', created_at), error "
                      "FROM interlock_outbox_parked ORDER BY id LIMIT $1",
                      most)) {
    rows.push_back({{"jid", row.view(0)},
                    {"class", row.view(1)},
                    {"queue", row.view(2)},
                    {"created_at", from_epoch_seconds(row.number(3))},
                    {"error", row.view(4)}});
  }
  return rows;
}

int show_status(Invocation& invocation) {
  Connection database = open_outbox(invocation);
  invocation.print_record(status_record(database));
  return 0;
}

int list_parked(Invocation& invocation) {
  Connection database = open_outbox(invocation);
  invocation.print_table(
      parked_rows(database, invocation.integer("--limit", 1).value_or(default_rows)), none_parked);
  return 0;
}

int retry_parked(Invocation& invocation) {
  constexpr const char* columns = "class, args, queue, run_at, options, jid, correlation_id";
  Connection database = open_outbox(invocation);
  const std::optional<std::string> jid = invocation.text("JID");
  Transaction transaction{database};
  const std::int64_t count =
      database
          .query(fmt::format("WITH moved AS (DELETE FROM interlock_outbox_parked WHERE $1::text IS "
                             "NULL OR jid = $1 RETURNING *) INSERT INTO interlock_outbox ({0}) "
                             "SELECT {0} FROM moved ORDER BY id",
                             columns),
                 jid)
          .affected();
  if (jid && count == 0) throw Error{"no job with that jid is parked in the outbox"};
  const bool dry_run = invocation.has("--dry-run");
  if (!dry_run) transaction.commit();
  invocation.answer(Record{{"retried", count}, {"dry_run", dry_run}},
                    fmt::format("{} {} back in the outbox.", dry_run ? "Would put" : "Put", count));
  return 0;
}

/// DATABASE_URL may well name another kind of database, for another program.
std::optional<std::string> postgres_url(const Setting& file) {
  std::optional<std::string> url = database_url(file);
  if (url && !url->starts_with("postgres") && url->find("://") != std::string::npos) url.reset();
  return url;
}

std::vector<Finding> check(Invocation& invocation) {
  const std::optional<std::string> url = postgres_url(invocation.settings());
  return url ? checks(*url) : std::vector<Finding>{};
}

std::vector<Panel> panels(Invocation& invocation) {
  const std::optional<std::string> url = postgres_url(invocation.settings());
  if (!url) return {};
  const auto status = [](Connection& database) {
    return std::vector<Record>{status_record(database)};
  };
  const auto parked = [](Connection& database) { return parked_rows(database, default_rows); };
  return {{"Outbox", "Backlog", panel_rows(*url, outbox_schema(), status),
           "There is no outbox; `interlock outbox install` would make one."},
          {"Outbox", "Parked jobs", panel_rows(*url, outbox_schema(), parked), none_parked}};
}

void configure(const Setting& file, Workers& workers, ServerOptions&) {
  const Setting section = file["outbox"];
  const bool has_postgres = postgres_url(file).has_value();
  RelayOptions options{};
  if (const Setting poll = section["poll"]) options.poll = poll.duration();
  const Setting relay = section["relay"];
  if (!(relay ? relay.boolean() : has_postgres)) return;
  options.database_url = required_database_url(file);
  section["poll"].blaming([&] { add_relay(workers, options); });
}

}  // namespace

std::optional<std::string> database_url(const Setting& file) {
  const Setting in_file = file["database_url"];
  if (auto url = environment_variable("DATABASE_URL")) return url;
  return in_file ? std::optional{in_file.text()} : std::nullopt;
}

std::string required_database_url(const Setting& file) {
  if (auto url = database_url(file)) return std::move(*url);
  throw ConfigError{"there is no PostgreSQL: set DATABASE_URL, or database_url in interlock.yml"};
}

int install_and_report(const Invocation& invocation, std::initializer_list<Schema> schemas) {
  Connection database{required_database_url(invocation.settings())};
  std::vector<Record> records;
  for (const Schema& schema : schemas) {
    const int steps = install(database, schema);
    records.push_back(
        {{"schema", schema.name}, {"version", schema.version()}, {"steps_run", steps}});
  }
  invocation.print_table(records, "");
  return 0;
}

std::function<std::vector<Record>(Invocation&)> panel_rows(
    const std::string& url, const Schema& schema,
    std::function<std::vector<Record>(Connection&)> read) {
  const Pool pool{url, 1, "SET statement_timeout = '10s'"};
  return without_waiting("PostgreSQL", [pool, schema, read = std::move(read)] {
    const auto database = pool.take();
    if (installed_version(*database, schema) == 0) return std::vector<Record>{};
    require_installed(*database, schema);
    return read(*database);
  });
}

Extension extension() {
  return {.commands = {{"outbox", "Enqueue inside PostgreSQL transactions"},
                       {"outbox install",
                        "Create or upgrade the outbox in DATABASE_URL",
                        {},
                        {"outbox install"},
                        [](Invocation& invocation) {
                          return install_and_report(invocation, {outbox_schema()});
                        }},
                       {"outbox status",
                        "Count the jobs that are not in Redis yet",
                        {},
                        {"outbox status"},
                        show_status},
                       {"outbox parked",
                        "List the jobs that Redis can never take, and why",
                        {{"--limit COUNT", "At most so many (default: 100)"}},
                        {"outbox parked"},
                        list_parked},
                       {"outbox retry",
                        "Put parked jobs back in the outbox",
                        {{"JID", "Only this one"}, {"--dry-run", "Only count them"}},
                        {"outbox retry"},
                        retry_parked}},
          .configure = configure,
          .checks = check,
          .panels = panels};
}

}  // namespace interlock::postgres
