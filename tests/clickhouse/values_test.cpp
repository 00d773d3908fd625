// Values on their way from PostgreSQL into ClickHouse's types.

#include <fmt/format.h>

#include "clickhouse/sync_fixture.hpp"
#include "clickhouse/value_generator.hpp"

namespace interlock::test {
namespace {

using ::testing::ElementsAre;

struct Values : ClickHouseTest {
  Values() {
    pg().script("CREATE TABLE given (id int, v text)");
    mark_as_events("given");
  }
};

TEST_F(Values, OfPostgresTypesArriveIntactOrNotAtAll) {
  struct Case {
    const char* postgres;
    const char* type;
    /// A ClickHouse expression, or null if the row must be set aside.
    const char* expected;
  };
  const std::vector<Case> cases{
      {R"(E'a\tb\nc\r\\N ''é😀\\')", "String", R"('a\tb\nc\r\\N \'é😀\\')"},
      {R"(E'\\N')", "Nullable(String)", R"('\\N')"},
      {"''", "String", "''"},
      {"NULL::int", "Nullable(Int8)", "NULL"},
      {R"('\x00ff5c'::bytea)", "String", "unhex('00ff5c')"},
      {"'2027-10-31 02:30:00.123456+01'::timestamptz", "DateTime64(6, 'Europe/Berlin')",
       "toDateTime64('2027-10-31 01:30:00.123456', 6, 'UTC')"},
      {"'2027-07-01 12:00'::timestamp", "DateTime('Asia/Tokyo')",
       "toDateTime('2027-07-01 12:00:00', 'UTC')"},
      {"'1901-02-03'::date", "Date32", "toDate32('1901-02-03')"},
      {"-12345678901234567890.1234500", "Decimal(38, 5)",
       "toDecimal128('-12345678901234567890.12345', 5)"},
      {"18446744073709551615", "UInt64", "18446744073709551615"},
      {"1.2345678901234567e-300::float8", "Float64", "1.2345678901234567e-300"},
      {"0.1::float8 + 0.2", "Float64", "0.1 + 0.2"},
      {"true", "Bool", "true"},
      {R"(ARRAY['a,b', NULL, 'NULL', '', E'"{\\''\t'])", "Array(Nullable(String))",
       R"(['a,b', NULL, 'NULL', '', '"{\\\'\t'])"},
      {"ARRAY[[1, 2], [3, -4]]", "Array(Array(Int8))", "[[1, 2], [3, -4]]"},
      {"ARRAY[true, false]", "Array(Bool)", "[true, false]"},
      {"ARRAY['2027-01-01 01:00+01'::timestamptz]", "Array(DateTime('Asia/Tokyo'))",
       "[toDateTime('2027-01-01', 'UTC')]"},
      {"'{}'::int[]", "Array(Int8)", "[]"},
      {"'b'", "Enum8('a' = 1, 'b' = 2)", "'b'"},
      {"'c'", "Enum8('a' = 1, 'b' = 2)", nullptr},
      {"'not a uuid'", "UUID", nullptr},
      {"-1", "UInt64", nullptr},
      {"1.239", "Decimal(9, 2)", nullptr},
      {"'NaN'::numeric", "Decimal(9, 2)", nullptr},
      {"1e300::float8", "Float32", nullptr},
      {"'1969-12-31'::date", "Date", nullptr},
      {"'infinity'::timestamptz", "DateTime64(3)", nullptr},
      {"ARRAY[1, NULL]", "Array(Int8)", nullptr},
      {"ARRAY[200]", "Array(Int8)", nullptr},
      {"'2027-02-30'", "Date", nullptr},
      {"'{''a'':300}'", "Map(String, UInt8)", nullptr},
      {"'{''a'':-1}'", "Map(String, UInt8)", nullptr},
      {"9007199254740993", "Float64", nullptr},
      {"9007199254740992", "Float64", "9007199254740992."},
      {"1e23::float8", "Float64", "1e23"},
      {"0.1::float8 + 0.2", "Float32", nullptr},
      {"'0044-03-15 BC'::date", "Date32", nullptr},
      {"'24:00'::time", "Time", "CAST(86400, 'Time')"},
      {"2", "Enum8('a' = 1, 'b' = 2)", "'b'"},
      {"'10.0.0.0/8'::inet", "IPv4", nullptr},
      {"point(1.5, -2)", "Point", "CAST((1.5, -2), 'Point')"},
      {R"(ROW(1, '''a" b', 3, ARRAY[2]))", "Tuple(Int8, String, Nullable(Int8), Array(Int8))",
       R"((1, '\'a" b', 3, [2]))"},
      {"ARRAY[box '(1,1),(0,0)', box '(2,2),(0,0)']", "Array(String)",
       "['(1,1),(0,0)', '(2,2),(0,0)']"},
      {R"(ARRAY['\xff00'::blob])", "Array(String)", "[unhex('ff00')]"},
      {R"('{"a": 1}'::jsonb)", "Array(String)", nullptr},
      {"1.50", "Dynamic", nullptr},
      {"ARRAY[[1]]", "Array(String)", nullptr}};
  pg().script("CREATE DOMAIN blob AS bytea");
  pg().script(
      "ALTER ROLE postgres SET TimeZone = 'America/Lima'; ALTER ROLE postgres SET DateStyle = "
      "'German'");
  for (const auto& [given, type, expected] : cases) {
    SCOPED_TRACE(fmt::format("{} into {}", given, type));
    sql(fmt::format("CREATE OR REPLACE TABLE one (v {}) ENGINE = MergeTree ORDER BY () {}", type,
                    window));
    pg().script("INSERT INTO given VALUES (1)");
    settings.syncs["one"] = {.events = "given",
                             .query = fmt::format("SELECT {} AS v FROM events", given),
                             .table = "one"};
    EXPECT_EQ(warehouse().sync("one").records_rejected, expected == nullptr ? 1 : 0);
    if (expected == nullptr) continue;
    EXPECT_THAT(select(fmt::format("SELECT v <=> {}, v FROM one", expected)),
                ElementsAre(::testing::StartsWith("1|")));
  }
}

TEST_F(Values, OfAnyTypeAndDepthReadBackIntactOrAreSetAside) {
  constexpr int examples = 20;
  std::mt19937_64 random{13};
  std::vector<ValueType> types = leaf_types();
  for (int count = 0; count < 45; ++count) types.push_back(nested_type(random, 1 + count % 3));
  settings.syncs["typed"] = {.events = "given", .table = "typed"};
  const clickhouse::Warehouse syncs = warehouse();

  for (const ValueType& type : types) {
    SCOPED_TRACE(type.name);
    sql(fmt::format(
        "CREATE OR REPLACE TABLE typed (id Int32, v {}) ENGINE = MergeTree ORDER BY id {}",
        type.name, window));
    std::vector<std::optional<std::string>> texts;
    std::string expectations = "SELECT 0";
    int misfits = 0;
    for (int id = 1; id <= examples; ++id) {
      Example example = type.make(random);
      if (type.name.starts_with("Array") && id % 2 == 0) {
        example.text = pg().query("SELECT $1::text[]", example.elements)[0].text(0);
      }
      texts.push_back(example.text);
      misfits += example.expected ? 0 : 1;
      if (!example.expected) continue;
      expectations +=
          fmt::format(", '{} ' || toString([CAST({} AS {})])", id, *example.expected, type.name);
    }
    pg().query(
        "INSERT INTO given SELECT id, v FROM unnest($1::text[]) WITH ORDINALITY AS made (v, id)",
        texts);

    EXPECT_EQ(syncs.sync("typed").records_rejected, misfits) << ::testing::PrintToString(texts);
    std::string stored = "0";
    for (const std::string& row :
         select("SELECT toString(id) || ' ' || toString([v]) FROM typed ORDER BY id")) {
      stored += '|' + row;
    }
    EXPECT_EQ(stored, value(expectations));
  }
}

}  // namespace
}  // namespace interlock::test
