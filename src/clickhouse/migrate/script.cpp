#include "clickhouse/migrate/script.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "clickhouse/client/result.hpp"
#include "clickhouse/migrate/migration_files.hpp"
#include "clickhouse/migrate/substitution.hpp"
#include "clickhouse/text_file.hpp"
#include "support/digest.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

namespace fs = std::filesystem;

/// ClickHouse would ignore what follows the rows, or take it for more rows.
void refuse_misleading(const Statement& statement) {
  if (statement.verb == "use") {
    throw Error{fmt::format("line {}: USE is not supported; write database.table", statement.line)};
  }
  if (statement.verb != "insert") return;
  const std::vector<Token> tokens = tokenize(statement.sql);
  for (std::size_t at = 1; at + 2 < tokens.size(); ++at) {
    if (tokens[at].is("select") || tokens[at].is("values")) return;
    if (tokens[at].is("format") && tokens[at + 1].kind == Token::Kind::word &&
        !tokens[at + 1].is("values") && !lowercase(tokens[at + 1].text).starts_with("json")) {
      throw Error{fmt::format(
          "line {}: rows in the format {} cannot be told from the SQL around them; use VALUES",
          statement.line, tokens[at + 1].text)};
    }
  }
}

std::string checksum_of_all(const std::vector<Statement>& statements) {
  std::string checksums;
  for (const Statement& statement : statements) checksums += statement.checksum;
  return sha256_hex(checksums);
}

std::string with_variables(const Statement& statement, const Section& section) {
  std::string sql;
  int number = statement.line;
  for (const std::string_view line : split(statement.sql, '\n')) {
    if (number != statement.line) sql += '\n';
    try {
      sql += section.lines_with_variables.contains(number) ? substitute_variables(line) : line;
    } catch (const Error& cause) {
      throw Error{fmt::format("line {}: {}", number, cause.what())};
    }
    ++number;
  }
  return sql;
}

/// Hands one direction of the file to `use`, and adds the file's name to any error.
template <class Use>
auto with_section(const fs::path& file, Direction direction, Use use) {
  const std::string text = read_sql_file(file);
  try {
    return use(read_section(text, direction_in_name(file), direction));
  } catch (const Error& cause) {
    throw Error{fmt::format("{}: {}", file.string(), cause.what())};
  }
}

}  // namespace

Script Script::read(const fs::path& file, Direction direction) {
  if (is_go_code(file)) {
    throw Error{fmt::format(
        "{} is Go code, which only goose can run. Rewrite it in SQL, or apply it with goose and "
        "run `interlock clickhouse baseline`",
        file.string())};
  }
  return with_section(file, direction, [&](const Section& section) {
    Script script{.file_name = file.filename(), .statements = split_statements(section.sql)};
    script.checksum = checksum_of_all(script.statements);
    for (std::size_t index = 0; index < script.statements.size(); ++index) {
      const Statement& statement = script.statements[index];
      refuse_misleading(statement);
      std::string sql = with_variables(statement, section);
      if (sql != statement.sql) script.substituted[index] = std::move(sql);
    }
    return script;
  });
}

const std::string& Script::sql_to_send(std::size_t index) const {
  const auto found = substituted.find(index);
  return found != substituted.end() ? found->second : statements.at(index).sql;
}

std::string checksum_of(const fs::path& file) {
  if (is_go_code(file)) return "";
  return with_section(file, Direction::up, [](const Section& section) {
    return checksum_of_all(split_statements(section.sql));
  });
}

bool is_unchanged(const fs::path& file, const std::string& checksum) {
  // A history may hold the checksum of a whole file that has sections.
  try {
    if (checksum_of_all(split_statements(read_sql_file(file))) == checksum) return true;
  } catch (const Error&) {
    // ignored: only the part for going up has to be sound, and it is read next.
  }
  return checksum_of(file) == checksum;
}

}  // namespace interlock::clickhouse
