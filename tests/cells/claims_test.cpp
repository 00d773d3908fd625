#include <algorithm>

#include <fmt/format.h>

#include <interlock/testing.hpp>

#include "cells/fleet.hpp"
#include "cells/reconciliation.hpp"
#include "cli/console.hpp"
#include "server/worker_registry.hpp"
#include "support/matchers.hpp"
#include "support/redis_server.hpp"

namespace interlock::cells {
namespace {

using test::Lines;
using test::TestCell;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Lines operator+(Lines left, const Lines& right) {
  left.insert(right.begin(), right.end());
  return left;
}

/// Makes the next call that reaches `moment` throw.
template <class Failure>
void fail_at(TestCell& site, const std::string& moment, const Failure& failure) {
  site.topology->hook = [=, armed = true](const std::string& now) mutable {
    if (now == moment && std::exchange(armed, false)) throw Failure{failure};
  };
}

class Claims : public test::Fleet {
 protected:
  static void add_redirects(TestCell& site, int count) {
    Transaction save{site.cell, site.database};
    save.insert_all("RedirectRoute",
                    "INSERT INTO redirect_routes (namespace_id, path) "
                    "SELECT n, 'r' || n FROM generate_series(1, $1) n",
                    count);
    save.commit();
  }
  static void delete_redirects(TestCell& site) {
    Transaction save{site.cell, site.database};
    save.delete_all("RedirectRoute", "true");
    save.commit();
  }

  TestCell& one = site(1);
};

TEST_F(Claims, SavesThatCouldMissAValueAreRefused) {
  {
    Transaction save{one.cell, one.database, "ISOLATION LEVEL REPEATABLE READ"};
    save.inserted(
        "Route",
        one.database
            .query("INSERT INTO routes (namespace_id, path) VALUES (1, 'a') RETURNING id")[0]
            .integer(0));
    EXPECT_REFUSED(save.commit(), Error, "needs READ COMMITTED");
  }
  Transaction save{one.cell, one.database};
  EXPECT_REFUSED(save.insert_all("Route",
                                 "INSERT INTO routes (id, namespace_id, path) VALUES (1, 1, 'b') "
                                 "ON CONFLICT (id) DO UPDATE SET path = 'b'"),
                 Error, "use update_all");
  EXPECT_THAT(claims(), IsEmpty());
}

TEST_F(Claims, AValueRoutesInAnyLetterCase) {
  one.forge.add_email(1, "ÉLODIE@x");
  EXPECT_EQ(client(1).classify({5, "ÉLODIE@X"}), "one.example");
  EXPECT_EQ(client(1).classify({5, "élodie@x"}), "one.example");
}

TEST_F(Claims, TheSixListings) {
  one.database.script(
      "INSERT INTO routes (namespace_id, path) VALUES (22, 'toolbox'), "
      "(23, 'toolbox/gitlab-smoke-tests'), (24, 'toolbox/testnewproject'), (30, 'flightjs'), "
      "(31, 'flightjs/twitter')");
  const auto redirects = [](const std::string& path) {
    return Lines{"3|" + path, "3|" + path + "/gitlab-smoke-tests", "3|" + path + "/testnewproject"};
  };
  const auto listing = [&] {
    one.run_jobs();
    return claims();
  };
  const std::string updated = "toolbox-updated";
  const std::string deleted = "toolbox-updated-deletion_scheduled-22";
  const std::string nested = "flightjs/twitter/toolbox-updated";

  one.forge.move_group("toolbox", updated);
  EXPECT_EQ(listing(), redirects("toolbox") + Lines{"1|" + updated});
  ledger.script("DELETE FROM claims");
  one.forge.schedule_deletion(updated);
  EXPECT_EQ(listing(), redirects(updated) + Lines{"1|" + deleted});
  one.forge.restore(deleted);
  EXPECT_EQ(listing(), redirects(deleted) + Lines{"1|" + updated});
  ledger.script("DELETE FROM claims");
  one.forge.move_group(updated, nested);
  EXPECT_EQ(listing(), redirects(updated));
  one.forge.move_group(nested, updated);
  EXPECT_EQ(listing(), redirects(nested) + Lines{"1|" + updated});

  one.forge.move_group(updated, nested);
  const std::vector<std::string> jobs = one.take_jobs();
  ASSERT_EQ(jobs.size(), 2);
  ASSERT_THAT(jobs[0], HasSubstr("destroy_metadata"));
  one.run(jobs[1]);
  EXPECT_EQ(claims(), redirects(nested) + redirects(updated));
  one.run(jobs[0]);
  EXPECT_EQ(claims(), redirects(updated));
}

TEST_F(Claims, ATakenNameFailsTheSaveAndAnOutageToo) {
  TestCell& two = site(2);
  one.forge.create_group("toolbox");
  two.forge.create_group("other");
  EXPECT_REFUSED(two.forge.move_group("other", "ToolBox"), Taken,
                 R"("toolbox" in bucket routes is taken by cell 1)");
  one.forge.move_group("toolbox", "moved");
  EXPECT_REFUSED(two.forge.create_group("toolbox"), Taken, "redirect_routes is taken by cell 1");
  fail_at(two, "begin", Unreachable{"down"});
  EXPECT_THROW(two.forge.create_group("new"), Unreachable);

  EXPECT_EQ(test::rows(two.database, "SELECT path FROM routes"), std::vector<std::string>{"other"});
  EXPECT_EQ(claims(), (Lines{"1|moved", "1|other", "3|toolbox"}));
  EXPECT_THAT(lines("TABLE claim_leases"), IsEmpty());
}

TEST_F(Claims, RecoverySettlesWhatACrashLeftOpen) {
  fail_at(one, "commit", test::Killed{});
  EXPECT_THROW(one.forge.create_group("committed"), test::Killed);
  fail_at(one, "after begin", test::Killed{});
  EXPECT_THROW(one.forge.create_group("abandoned"), test::Killed);
  EXPECT_EQ(one.recover_leases(), 2);
  EXPECT_EQ(lines("SELECT bucket_value, status FROM claim_records"), Lines{"committed|1"});
  EXPECT_EQ(one.count("interlock_claim_leases WHERE committed"), 0);

  // A second try need not wait for recovery.
  fail_at(one, "after begin", Unreachable{"the reply was lost"});
  EXPECT_THROW(one.forge.create_group("again"), Unreachable);
  one.forge.create_group("again");
  EXPECT_THAT(lines("TABLE claim_leases"), IsEmpty());
}

TEST_F(Claims, ATransactionThatRecoveryGaveUpOnCannotCommit) {
  one.topology->hook = [&](const std::string& moment) {
    if (moment != "after begin") return;
    EXPECT_EQ(one.recover_leases(), 1);
    EXPECT_EQ(one.recover_leases(), 0);
  };
  EXPECT_REFUSED(one.forge.create_group("stalled"), Error, "stalled for so long");
  EXPECT_EQ(one.count("routes"), 0);
  EXPECT_THAT(claims(), IsEmpty());
}

TEST_F(Claims, BulkChangesCallNothingAndBecomeJobsOf500) {
  one.topology->hook = [](const std::string& call) { ADD_FAILURE() << call; };
  {
    Transaction abandoned{one.cell, one.database};
    abandoned.insert_all("Email", "INSERT INTO emails (user_id, email) VALUES (1, 'a@b')");
  }
  add_redirects(one, 1001);
  EXPECT_EQ(test::rows(one.database,
                       "SELECT json_array_length(args->2->'create_record_ids') FROM "
                       "interlock_outbox ORDER BY 1"),
            (std::vector<std::string>{"1", "500", "500"}));
  one.take_jobs();

  one.database.script(
      "INSERT INTO emails (user_id, email, created_at) VALUES (7, 'Old@x', now() - interval '4 "
      "days'), (7, 'new@x', now())");
  EXPECT_EQ(one.forge.delete_some_unconfirmed_emails(), 1);
  EXPECT_EQ(
      test::rows(one.database, "SELECT class, options, args::jsonb FROM interlock_outbox").at(0),
      R"(Cells::BulkClaimsWorker|{"retry":5}|["Email", "email", {"destroy_metadata": [{"subject_id": 7, )"
      R"("bucket_type": 5, "primary_key": 2, "source_type": 2, "bucket_value": "old@x", "subject_type": 4}]}])");
}

TEST_F(Claims, JobsConvergeInEveryOrderAndWhenRepeated) {
  add_redirects(one, 2);
  delete_redirects(one);
  add_redirects(one, 1);
  std::vector<std::string> jobs = one.take_jobs();
  std::ranges::sort(jobs);
  do {
    ledger.script("DELETE FROM claims");
    client(1).commit(client(1).begin(
        {{{{3, "r1"}, {}, {7, integer_key(1)}}, {{3, "r2"}, {}, {7, integer_key(2)}}}}));
    for (int round = 0; round < 2; ++round) {
      for (const std::string& job : jobs) one.run(job);
      EXPECT_EQ(lines("SELECT bucket_value, get_byte(source_id, 7) FROM claims"), Lines{"r1|3"});
    }
  } while (std::ranges::next_permutation(jobs).found);
}

TEST_F(Claims, OneConflictSparesTheRestAndShowsUntilItIsResolved) {
  TestCell& two = site(2);
  two.forge.create_group("r250");
  add_redirects(one, 500);
  one.run_jobs();
  EXPECT_EQ(lines("SELECT count(*) FROM claims WHERE cell_id = 1"), Lines{"499"});
  retry_conflicts(state_of(one.cell));
  EXPECT_EQ(one.count("interlock_claim_conflicts WHERE last_seen > first_seen"), 1);
  EXPECT_EQ(one.findings(), Lines{"conflicting r250"});

  Transaction save{two.cell, two.database};
  save.changing("Route", 1);
  two.database.query("DELETE FROM routes");
  save.commit();
  retry_conflicts(state_of(one.cell));
  EXPECT_EQ(one.count("interlock_claim_conflicts"), 0);
  EXPECT_THAT(one.findings(), IsEmpty());
}

TEST_F(Claims, ReconcileRepairsEveryKindOfDriftAndResumes) {
  add_redirects(one, 2500);
  one.run_jobs();
  one.database.script(
      "DELETE FROM redirect_routes WHERE id IN (5, 2500); "
      "UPDATE redirect_routes SET namespace_id = 0 WHERE id = 1500; "
      "UPDATE redirect_routes SET id = 4000 WHERE id = 7; "
      "INSERT INTO redirect_routes VALUES (-3, 1, 'Negative'), (0, 1, 'zero')");
  EXPECT_EQ(one.findings(), (Lines{"orphaned r5", "orphaned r2500", "outdated r1500", "outdated r7",
                                   "missing negative", "missing zero"}));

  const auto die_in_the_middle = [](const Converged& page) {
    if (page.released > 0) throw test::Killed{};
  };
  EXPECT_THROW(one.reconcile(die_in_the_middle), test::Killed);
  EXPECT_TRUE(claims().contains("3|r7")) << "its row has only moved to a later page";
  const Reconciled rest = one.reconcile();
  EXPECT_TRUE(rest.resumed);
  EXPECT_EQ(rest.rows, 1501);
  EXPECT_THAT(one.findings(), IsEmpty());

  one.database.script("TRUNCATE redirect_routes");
  EXPECT_EQ(one.reconcile().released, 2500);
  EXPECT_THAT(claims(), IsEmpty());
}

TEST_F(Claims, TheCronJobsRecoverReconcileAndPurgeEmails) {
  using Purge = forge::UnconfirmedEmailsWorker;
  Workers workers;
  one.cell.add_to(workers);
  workers.add<Purge>([&] { return Purge{one.cell, postgres::Pool{one.options.database_url}}; });
  testing::Harness harness{workers};
  harness.yield_at_every_checkpoint();
  one.database.script(
      "INSERT INTO emails (user_id, email, created_at, confirmed_at) SELECT n, n || '@x', now() - "
      "interval '4 days', CASE n WHEN 1 THEN now() END FROM generate_series(1, 1200) n");
  fail_at(one, "after begin", test::Killed{});
  EXPECT_THROW(one.forge.add_email(1, "abandoned@x"), test::Killed);

  harness.perform(registry_of(workers).cron_entries.at(0).job);
  EXPECT_THAT(claims(), IsEmpty());
  harness.perform(registry_of(workers).cron_entries.at(1).job);
  EXPECT_EQ(claims().size(), 1200);

  harness.perform<Purge>();
  // The address is free again before the job that destroys its old claim has run.
  one.forge.add_email(9, "2@X");
  one.run_jobs();
  EXPECT_EQ(lines("SELECT bucket_value, subject_id FROM claims"), (Lines{"1@x|1", "2@x|9"}));
}

TEST_F(Claims, UsersBringTheirOwnBucketsAndKeys) {
  one.database.script(
      "CREATE TABLE \"Keys\" (k uuid PRIMARY KEY DEFAULT gen_random_uuid(), print text)");
  CellOptions options = one.options;
  options.claims = {{.model = "Key",
                     .table = "public.Keys",
                     .column = "print",
                     .bucket = 100,
                     .source = 100,
                     .primary_key = "k",
                     .key = Claimable::Key::uuid}};
  TestCell custom{options};
  Transaction bulk{custom.cell, custom.database};
  bulk.insert_all("Key", R"(INSERT INTO "Keys" (print) SELECT lpad(n::text, 1000, 'X') FROM
      generate_series(1, 1000) n UNION ALL VALUES ('Ab'), ('ab'), (NULL), (''), (repeat('z', 5000)))");
  bulk.update_all("Key", "print = $1", "print = 'ab'", "it's \"é\"");
  bulk.commit();

  // A page of long values goes in more than one call.
  int begins = 0;
  custom.topology->hook = [&](const std::string& moment) { begins += moment == "begin" ? 1 : 0; };
  EXPECT_EQ(custom.reconcile().conflicts, 1);
  EXPECT_GE(begins, 3);
  custom.run_jobs();
  EXPECT_EQ(lines("SELECT bucket_value FROM claims WHERE length(bucket_value) < 99"),
            (Lines{"Ab", "it's \"é\""}));

  Transaction save{custom.cell, custom.database};
  save.inserted(
      "Key",
      custom.database.query("INSERT INTO \"Keys\" (print) VALUES ('Ab') RETURNING k")[0].text(0));
  EXPECT_REFUSED(save.commit(), Taken, "taken twice in this cell");
  options.claims.push_back(options.claims.front());
  EXPECT_REFUSED(Cell{options}, ConfigError, "declared twice");
}

TEST_F(Claims, WhileDisabledNothingIsQueriedAndEnablingCatchesUp) {
  test::RedisServer redis;
  test::Console console;
  console.environment = {{"REDIS_URL", redis.url()}, {"DATABASE_URL", one.options.database_url}};
  console.configure(fmt::format(R"(cell:
  id: 1
  topology: {}
  claims:
    - {{model: Route, table: routes, column: path, bucket: routes, source: routes,
       subject: {{type: namespace, id: namespace_id}}, condition: "strpos(path, '/') = 0"}}
)",
                                service.address()));
  console({"flag", "disable", "cells_claims"});
  one.database.script("INSERT INTO routes (path) VALUES ('old')");
  EXPECT_EQ(console({"claims", "reconcile"}),
            "Checked 1 rows: 1 claimed, 0 released, 0 conflicting.");

  CellOptions options = one.options;
  options.flags = Flags{redis.url()};
  TestCell disabled{options};
  disabled.topology->hook = [](const std::string& call) { ADD_FAILURE() << call; };
  Transaction save{disabled.cell, disabled.database};
  save.changing("Route", 1);
  disabled.database.query("UPDATE routes SET path = 'new'");
  save.commit();

  // Any query of the table would now wait, and keep the job from being parked.
  one.database.script("BEGIN; LOCK routes");
  const auto server = console.serve();
  ASSERT_EVENTUALLY(console({"jobs", "list", "--set", "parked"}).find("BulkClaims") !=
                    std::string::npos);
  one.database.script("ROLLBACK");
  const auto verified = console.attempt({"claims", "verify", "--json"});
  EXPECT_EQ(verified.code, 1);
  EXPECT_THAT(verified.output, HasSubstr(R"("missing":1,"orphaned":1,"conflicting":0)"));

  console({"flag", "enable", "cells_claims"});
  ASSERT_EVENTUALLY(claims() == Lines{"1|new"});
  EXPECT_EQ(console({"claims", "classify", "routes", "NEW"}), "one.example");
  EXPECT_THAT(console({"claims", "list"}), HasSubstr("new"));
  EXPECT_THAT(console({"cron", "list"}), HasSubstr("cells_reconcile"));
  EXPECT_THAT(console.attempt({"claims", "classify", "routes", "old"}),
              test::FailsWith(1, "not claimed"));
  EXPECT_THAT(console.attempt({"topology", "serve"}), test::FailsWith(2, "there are no cells"));
}

TEST_F(Claims, AJobWaitsOutAnOutageAndRefusesWhatItCannotRead) {
  add_redirects(one, 1);
  const std::string job = one.take_jobs().at(0);
  for (const char* moment : {"begin", "after begin", "commit"}) {
    fail_at(one, moment, Unreachable{"down"});
    EXPECT_FALSE(one.run(job)) << moment;
  }
  EXPECT_TRUE(one.run(job));
  EXPECT_EQ(lines("SELECT bucket_value, status FROM claim_records"), Lines{"r1|1"});
  EXPECT_REFUSED(one.run(R"(["Nope", "path", {}])"), Error, "no claim is declared");
  EXPECT_REFUSED(one.run(R"(["Route", "path", {"destroy_metadata": [{}]}])"), Error, "lacks");
}

}  // namespace
}  // namespace interlock::cells
