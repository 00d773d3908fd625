// What `doctor` and the dashboard get from the module.

#include <fmt/format.h>

#include "cells/fleet.hpp"
#include "cells/reconciliation.hpp"
#include "cli/console.hpp"
#include "cli/panels.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

using WatchingCells = Fleet;

TEST_F(WatchingCells, DoctorAndThePanelShowWhatIsAmiss) {
  TestCell& one = site(1);
  site(2).forge.create_group("taken");
  one.database.script(
      "INSERT INTO redirect_routes (namespace_id, path) VALUES (1, 'taken'), (1, 'free')");
  std::int64_t compared = 0;
  one.reconcile([](const cells::Converged&) {}, [&](std::int64_t rows) { compared += rows; });
  EXPECT_EQ(compared, 2);
  client(1).begin({{{{1, "forgotten"}, {}, {6, cells::integer_key(9)}}}});
  ledger.script("UPDATE claim_leases SET created_at = now() - interval '1h'");

  Console interlock;
  interlock.environment = {{"DATABASE_URL", ""}, {"REDIS_URL", ""}};
  const auto configure = [&](std::int64_t id, const std::string& database_url) {
    interlock.configure(fmt::format(R"(database_url: {}
cell:
  id: {}
  topology: {}
  claims:
    - {{model: Route, table: routes, column: path, bucket: routes, source: routes}}
    - {{model: Route, table: routes, column: namespace_id, bucket: 90, source: routes}}
    - {{model: Gone, table: gone, column: name, bucket: 91, source: 91}})",
                                    database_url, id, service.address()));
  };
  configure(1, one.options.database_url);
  EXPECT_THAT(
      interlock.attempt({"doctor"}).output,
      AllOf(ContainsRegex("warning +topology .*1 overdue lease"),
            ContainsRegex("ok +claims +Route.path"),
            ContainsRegex("warning +claims +Route.namespace_id has no index.*\n.*CREATE INDEX"),
            ContainsRegex("failure +claims .*gone"), HasSubstr("rows hold 1 value that")));
  Panels panels{cells::extension(), "", Setting::load(interlock.folder / "interlock.yml")};
  ASSERT_EVENTUALLY_SHOWS(panels["Claim conflicts"], HasSubstr("value=taken"));

  configure(7, postgres.create_database("fresh"));
  EXPECT_THAT(
      interlock.attempt({"doctor"}).output,
      AllOf(ContainsRegex("failure +topology"), HasSubstr("Run `interlock claims install`")));
}

}  // namespace
}  // namespace interlock::test
