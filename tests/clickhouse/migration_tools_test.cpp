// The files and histories of goose, dbmate and golang-migrate.

#include "clickhouse/migration_fixture.hpp"

namespace interlock::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::StartsWith;

class OtherTools : public Migrations {
 protected:
  /// `up` and `down` are the markers.
  void add_sections(const std::string& name, int n, std::string_view up, std::string_view down) {
    file(name,
         fmt::format("{1}\nINSERT INTO t VALUES ({0});\n\n{2}\nDELETE FROM t WHERE n = {0};\n", n,
                     up, down));
  }
  void add_goose(int n) {
    add_sections(fmt::format("{:05}_add.sql", n), n, "-- +goose Up", "-- +goose Down");
  }
  void create_goose_table(std::string_view name) const {
    sql(fmt::format(
        "CREATE TABLE {0} (version_id Int64, is_applied UInt8, date Date DEFAULT now(), "
        "tstamp DateTime DEFAULT now()) ENGINE = MergeTree ORDER BY date;"
        "INSERT INTO {0} (version_id, is_applied) VALUES (0, 1)",
        name));
  }
  void expect_refusal(std::string_view cause) {
    const Ran refused = cli({"clickhouse", "migrate"});
    EXPECT_EQ(refused.code, 1);
    EXPECT_THAT(refused.text, HasSubstr(cause));
    EXPECT_EQ(numbers_in_t(), "[]");
  }
};

TEST_F(OtherTools, SectionsRunOneDirectionAtATime) {
  add_goose(1);
  add_sections("2_renamed.up.sql", 2, "-- +goose Up", "-- +goose Down");
  add_sections("3-dbmate.sql", 3, "-- migrate:up transaction:false", "--migrate:down");
  add_sections("4_typed.SQL", 4, "\uFEFF  --  +GOOSE\u00A0up \r", "\t-- +goose down\r");
  add_sections("5_sql_migrate.up.sql", 5, "-- +migrate Up notransaction", "-- +migrate Down");
  file("6_blocks.sql", R"(-- A remark; it's about nothing.
-- +goose NO TRANSACTION
-- +goose Up
-- +goose StatementBegin
INSERT INTO t VALUES (6)
-- +goose StatementEnd
-- migrate: update the numbers
INSERT INTO t VALUES (7);
-- +goose Down
-- +goose StatementBegin
DELETE FROM t WHERE n IN (6, 7);
-- +goose StatementEnd
)");
  file("8.sql",
       "-- migrate:up\nINSERT INTO t VALUES (8)\n-- migrate:down\nDELETE FROM t WHERE n = 8\n"
       "-- migrate:up\nINSERT INTO t VALUES (9)\n-- migrate:down\nDELETE FROM t WHERE n = 9");
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[1,2,3,4,5,6,7,8,9]");

  add_sections("00001_add.sql", 1, "-- +goose Up", "-- +goose Down\nSELECT 'an edit';");
  EXPECT_EQ(states()[0], "applied");
  warehouse().rollback({.to = 0});
  EXPECT_EQ(numbers_in_t(), "[]");
}

TEST_F(OtherTools, AFileThatItsOwnToolWouldRefuseStopsEveryFile) {
  add_goose(1);
  for (const auto& [text, cause] : std::vector<std::pair<const char*, const char*>>{
           {"SELECT 1", "no line `-- +goose Up` or `-- migrate:up`"},
           {"SELECT 1;\n-- migrate:up\nSELECT 2", "stands before the section"},
           {"-- +goose Down\nSELECT 1;\n-- +goose Up", "line 1: the section for going up must"},
           {"-- +goose Up\nSELECT 1;\n-- +goose Dwon\nSELECT 2;", "line 3: "},
           {"-- +goose Up\nSELECT 1;\n-- goose Down\nSELECT 2;", "is not spelled as"},
           {"-- migrate:up\nSELECT 1;\n-- migrate: down\nSELECT 2;", "is not spelled as"},
           {"-- migrate:up\nSELECT 1;\n-- migrate:dwon\nSELECT 2;", "is not spelled as"},
           {"-- +goose Up\n-- +goose Down\n-- +goose Up", "line 3: this section has begun"},
           {"-- +goose Up\n-- +goose StatementBegin\nSELECT 1;", "has no StatementEnd"},
           {"-- +goose ENVSUB ON\n-- +goose Up\nSELECT ${NOT_SET?a number}", "line 3: NOT_SET is"},
           {"-- +goose ENVSUB ON\n-- +goose Up\nSELECT ${HOME/a/b}", "not a supported"}}) {
    file("2_bad.sql", text);
    EXPECT_THAT([&] { warehouse().migrate(); },
                ::testing::ThrowsMessage<Error>(AllOf(HasSubstr("2_bad.sql"), HasSubstr(cause))));
  }
  EXPECT_EQ(numbers_in_t(), "[]");

  file("2_bad.sql", "-- +goose Up\nSELECT 1;");
  warehouse().migrate();
  EXPECT_REFUSED(warehouse().rollback(), Error, "cannot be rolled back");
  file("2_bad.sql", "-- +goose Up\nSELECT 1;\n-- +goose Down\nSELECT 2;\nSELEC 3;");
  EXPECT_REFUSED(warehouse().rollback(), Error, "2_bad.sql, statement 2 (line 5)");
  project.write("interlock.yml", "workers: {Load: {writes_to_clickhouse: true}}");
  EXPECT_THAT(cli({"why", "Load"}).text, HasSubstr("go on with `interlock clickhouse rollback`"));
}

TEST_F(OtherTools, SqlMigratesHistoryIsTakenOverUnderAnyName) {
  add_sections("1_a.sql", 1, "-- +migrate Up", "-- +migrate Down");
  add_sections("2_b.sql", 2, "-- +migrate Up", "-- +migrate Down");
  sql("CREATE TABLE gorp_migrations (id String, applied_at DateTime) ENGINE = MergeTree ORDER BY "
      "id;"
      "INSERT INTO gorp_migrations VALUES ('1_a.sql', now())");
  expect_refusal("interlock clickhouse baseline");
  sql("RENAME TABLE gorp_migrations TO applied");
  expect_refusal("sql-migrate has already applied 1_a.sql");
  EXPECT_EQ(cli({"clickhouse", "baseline"}).code, 0);
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[2]");
}

TEST_F(OtherTools, GoosesVariablesAreFilledInAndNeverShown) {
  file("1_variables.sql", R"(-- +goose Up
-- +goose ENVSUB ON
INSERT INTO t VALUES ($N), (${N}0), (${EMPTY:-2}), (3${EMPTY-9}), (${NOT_SET-${N}1}), (4$NOT_SET),
-- +goose ENVSUB OFF
  (length('${N}a'));
)");
  const auto migrate = [&](const char* option) {
    ChildOptions child = command({"clickhouse", "migrate", option});
    child.environment["N"] = "77";
    child.environment["EMPTY"] = "";
    return output_of(child);
  };
  EXPECT_THAT(migrate("--dry-run"), AllOf(HasSubstr("($N)"), Not(HasSubstr("77"))));
  migrate("--json");
  EXPECT_EQ(numbers_in_t(), "[2,3,4,5,77,770,771]");
  EXPECT_THAT(states(), ElementsAre("applied"));
}

TEST_F(OtherTools, GoosesHistoryIsTakenOverAndNeverRunAgain) {
  for (const int version : {1, 2, 4, 5}) add_goose(version);
  file("00003_backfill.go", "package migrations");
  create_goose_table("goose_db_version");
  expect_refusal("00003_backfill.go is Go code");

  // Old releases of goose add a row when they go down.
  sql("INSERT INTO goose_db_version (version_id, is_applied, tstamp) VALUES (1, 1, 10), "
      "(2, 1, 10), (2, 0, 20), (2, 1, 20), (3, 1, 30), (4, 1, 30), (4, 0, 30)");
  expect_refusal("goose has already applied 00001_add.sql");
  EXPECT_THAT(cli({"clickhouse", "migrate", "--dry-run"}).text, HasSubstr("clickhouse baseline"));
  EXPECT_THAT(cli({"doctor"}).text, ContainsRegex("failure +clickhouse migrations .*baseline"));
  EXPECT_THAT(states(), ElementsAre("foreign", "foreign", "foreign", "pending", "pending"));
  EXPECT_THAT(select("SHOW TABLES"), ElementsAre("goose_db_version", "t"));
  EXPECT_EQ(warehouse().baseline().size(), 3);

  // Somebody goes on using goose.
  sql("INSERT INTO goose_db_version (version_id, is_applied) VALUES (4, 1)");
  expect_refusal("goose has already applied 00004_add.sql");
  EXPECT_EQ(warehouse().baseline().size(), 1);
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[5]");

  warehouse().rollback({.to = 3});
  EXPECT_THAT(warehouse().baseline(), IsEmpty());
  EXPECT_EQ(cli({"clickhouse", "new", "more"}).text, "db/clickhouse/00006_more.sql\n");
  EXPECT_EQ(project.read("db/clickhouse/00006_more.sql"), "-- +goose Up\n\n-- +goose Down\n");
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[4,5]");
}

TEST_F(OtherTools, DbmatesHistoryIsTakenOverWithItsGaps) {
  for (const int n : {1, 2, 3}) {
    add_sections(fmt::format("00{}_add.sql", n), n, "-- migrate:up", "-- migrate:down");
  }
  sql("CREATE TABLE schema_migrations (version String, ts DateTime DEFAULT 100, applied UInt8 "
      "DEFAULT 1) ENGINE = ReplacingMergeTree(ts) ORDER BY version;"
      "SYSTEM STOP MERGES schema_migrations;"
      "INSERT INTO schema_migrations (version) VALUES ('001'), ('002'), ('003');"
      "INSERT INTO schema_migrations (version, applied) VALUES ('002', 0)");
  expect_refusal("dbmate has already applied 001_add.sql");
  EXPECT_EQ(warehouse().baseline().size(), 2);
  warehouse().migrate({.out_of_order = true});
  EXPECT_EQ(numbers_in_t(), "[2]");
}

TEST_F(OtherTools, GolangMigratesHistoryIsTakenOverUnlessItIsDirty) {
  for (const int n : {1, 3, 4}) {
    migration(fmt::format("00000{}_add", n), fmt::format("INSERT INTO t VALUES ({})", n));
  }
  sql("CREATE TABLE schema_migrations (version Int64, dirty UInt8, sequence UInt64) ENGINE = "
      "TinyLog; INSERT INTO schema_migrations VALUES (3, 1, 1)");
  expect_refusal("Run `interlock clickhouse baseline`");
  EXPECT_REFUSED(warehouse().baseline(), Error, "left version 3 dirty");
  sql("INSERT INTO schema_migrations VALUES (3, 0, 2)");
  EXPECT_EQ(cli({"clickhouse", "baseline"}).text, "2 migrations recorded as applied.\n");
  EXPECT_THAT(cli({"clickhouse", "new", "add users"}).text,
              StartsWith("db/clickhouse/000005_add_users.up.sql\n"));
  add_number(2);
  warehouse().migrate({.out_of_order = true});
  EXPECT_EQ(numbers_in_t(), "[2,4]");
}

TEST_F(OtherTools, ADirtyVersionThatWasUndoneRunsAgain) {
  for (const int version : {1, 2}) add_number(version);
  sql("CREATE TABLE versions (version Int64, dirty UInt8, sequence UInt64) ENGINE = TinyLog;"
      "INSERT INTO versions VALUES (2, 1, 1)");
  expect_refusal("by its table versions");
  warehouse().baseline({.to = 1});
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[2]");
}

TEST_F(OtherTools, AHistoryThatCannotBeReadNeedsTheOperatorsWord) {
  for (const int version : {1, 2}) add_number(version);
  sql("CREATE TABLE schema_migrations ENGINE = Log AS SELECT '1' AS version, 1 AS active");
  expect_refusal("baseline --to VERSION");
  EXPECT_REFUSED(warehouse().baseline(), Error, "does not tell which of these files");
  warehouse().baseline({.to = 1});
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[2]");
}

TEST_F(OtherTools, TheHistoryOfOtherFilesCanBeDisowned) {
  add_goose(1);
  create_goose_table("billing_versions");
  sql("INSERT INTO billing_versions (version_id, is_applied) VALUES (1, 1)");
  expect_refusal("baseline --to 0");
  EXPECT_THAT(warehouse().baseline({.to = 0}), IsEmpty());
  warehouse().migrate();
  EXPECT_EQ(numbers_in_t(), "[1]");
}

}  // namespace
}  // namespace interlock::test
