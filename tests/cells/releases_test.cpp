// Claims are released when their rows are gone, and only then.

#include <fmt/format.h>

#include <interlock/testing.hpp>

#include "cells/fleet.hpp"
#include "cells/reconciliation.hpp"
#include "cli/console.hpp"
#include "server/worker_registry.hpp"
#include "support/matchers.hpp"

namespace interlock::test {
namespace {

using cells::ReleaseGuard;
using cells::ReleaseStopped;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

class Releases : public Fleet {
 protected:
  void claim_redirects(int count) {
    one.database.query(
        "INSERT INTO redirect_routes (namespace_id, path) "
        "SELECT n, 'r' || n FROM generate_series(1, $1) n",
        count);
    reconcile();
  }

  cells::Reconciled reconcile(const std::function<void(const cells::Converged&)>& after_page =
                                  [](const cells::Converged&) {}) const {
    ReleaseGuard guard{state_of(one.cell)};
    return cells::reconcile(state_of(one.cell), guard, after_page);
  }

  static std::string destroy_job(std::string_view value, std::string_view source, int key) {
    return fmt::format(R"(["RedirectRoute", "path", {{"destroy_metadata": [{{"bucket_type": 3,
        "bucket_value": {}, "source_type": {}, "primary_key": {}}}]}}])",
                       value, source, key);
  }

  TestCell& one = site(1);
};

TEST_F(Releases, TheCommandWaitsForAConfirmationAndDoctorSaysSo) {
  claim_redirects(100);
  one.database.script("TRUNCATE redirect_routes");
  Console interlock;
  interlock.environment = {{"DATABASE_URL", one.options.database_url}, {"REDIS_URL", ""}};
  interlock.configure(fmt::format(R"(cell:
  id: 1
  topology: {}
  claims: [{{table: redirect_routes, column: path, bucket: redirect_routes, source: redirect_routes}}])",
                                  service.address()));
  for (const Words& words : {Words{"claims", "reconcile"}, {"claims", "reconcile", "--restart"}}) {
    EXPECT_THAT(interlock.attempt(words), FailsWith(1, "100 of the 100 claims"));
  }
  EXPECT_THAT(claims(), SizeIs(100));
  EXPECT_THAT(interlock.attempt({"doctor"}).output,
              ContainsRegex("failure +claims +reconciliation has stopped"));

  EXPECT_THAT(interlock({"claims", "reconcile", "--yes"}), HasSubstr("100 released"));
  EXPECT_THAT(claims(), IsEmpty());
  EXPECT_THAT(interlock.attempt({"doctor"}).output, Not(HasSubstr("has stopped")));
}

TEST_F(Releases, CronStaysStoppedUntilTheRowsAreBack) {
  claim_redirects(100);
  one.database.script("CREATE TABLE backup AS TABLE redirect_routes; TRUNCATE redirect_routes");
  client(1).begin({{{{3, "committed elsewhere"}, {}, {7, cells::integer_key(900)}}}});
  Workers workers;
  one.cell.add_to(workers);
  testing::Harness harness{workers};
  const auto run_cron = [&] {
    for (const auto& entry : registry_of(workers).cron_entries) harness.perform(entry.job);
  };
  run_cron();
  run_cron();
  EXPECT_THAT(claims(), SizeIs(101));
  EXPECT_TRUE(cells::stopped_release(one.database));

  one.database.script("INSERT INTO redirect_routes SELECT * FROM backup WHERE id > 3");
  run_cron();
  EXPECT_THAT(claims(), SizeIs(97));
  EXPECT_FALSE(cells::stopped_release(one.database));
}

TEST_F(Releases, AShareIsCountedOverAllPagesBeforeAnyIsReleased) {
  claim_redirects(2500);
  one.database.script("DELETE FROM redirect_routes WHERE id % 500 = 0 OR id > 2200");
  EXPECT_REFUSED(reconcile(), ReleaseStopped, "304 of the 2500 claims on RedirectRoute.path");
  EXPECT_THAT(claims(), SizeIs(2500));
}

TEST_F(Releases, ATableThatIsEmptiedDuringTheWalkStopsIt) {
  claim_redirects(2500);
  one.database.script("DELETE FROM redirect_routes WHERE id = 5");
  const auto empty_it = [&](const cells::Converged& page) {
    if (page.released > 0) one.database.script("TRUNCATE redirect_routes");
  };
  EXPECT_THROW(reconcile(empty_it), ReleaseStopped);
  EXPECT_THAT(claims(), SizeIs(2499));
}

TEST_F(Releases, AnotherDatabaseWithTheSameIdsChangesNothingInASmallCell) {
  claim_redirects(4);
  const Lines before = claims();
  one.database.script("UPDATE redirect_routes SET path = 'other' || id");
  EXPECT_REFUSED(reconcile(), ReleaseStopped, "4 of the 4 claims");
  EXPECT_EQ(claims(), before);
}

TEST_F(Releases, AFailureQuotesNoHiddenArgument) {
  for (const std::string& arguments : {
           destroy_job(R"(["secret"])", "7", 1),
           destroy_job(R"("r1")", R"("secret")", 1),
           std::string{R"(["RedirectRoute", "path", {"create_record_ids": ["secret"]}])"},
           std::string{R"(["RedirectRoute", "path", {"destroy_metadata": [{"bucket_type": 3,
               "bucket_value": "r1", "source_type": 7, "primary_key": "secret"}]}])"},
       }) {
    EXPECT_THAT([&] { one.run(arguments); },
                ::testing::ThrowsMessage<Error>(::testing::Not(HasSubstr("secret"))));
  }
}

TEST_F(Releases, AJobThatWouldMissItsClaimFailsOrFindsIt) {
  claim_redirects(2);
  one.database.script("DELETE FROM redirect_routes WHERE id = 1");
  EXPECT_REFUSED(one.run(destroy_job(R"("r1")", "3", 1)), Error, "source_type \"3\"");
  EXPECT_REFUSED(one.run(destroy_job(R"("r1")", "null", 1)), Error, "source_type");
  EXPECT_REFUSED(one.run(destroy_job(R"(["r1"])", "7", 1)), Error, "bucket_value");
  EXPECT_REFUSED(one.run(destroy_job("null", "7", 1)), Error, "bucket_value");
  EXPECT_THAT(claims(), SizeIs(2));
  EXPECT_TRUE(one.run(destroy_job(R"("r1")", "7", 99)));
  EXPECT_TRUE(one.run(destroy_job(R"("r2")", "7", 99)));
  EXPECT_EQ(claims(), Lines{"3|r2"});
}

}  // namespace
}  // namespace interlock::test
