#include <gtest/gtest.h>

#include "clickhouse/client/sql.hpp"

namespace interlock::clickhouse {
namespace {

std::string name_of(std::string_view sql) {
  return tokenize(sql).at(0).name();
}

TEST(SqlNames, LoseEveryKindOfQuote) {
  EXPECT_EQ(name_of("“a\\n”"), "a\\n");
  EXPECT_EQ(name_of("‘é’"), "é");
  EXPECT_EQ(name_of("$tag$a$b$tag$"), "a$b");
  EXPECT_EQ(name_of("$$$$"), "");
}

TEST(SqlNames, ADoubledQuoteIsOne) {
  EXPECT_EQ(name_of("`a``b`"), "a`b");
  EXPECT_EQ(name_of(R"('\\''\'"" ')"), R"(\''"" )");
}

}  // namespace
}  // namespace interlock::clickhouse
