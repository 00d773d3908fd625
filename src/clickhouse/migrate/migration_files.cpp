#include "clickhouse/migrate/migration_files.hpp"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <set>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "clickhouse/text_file.hpp"
#include "support/digest.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse {
namespace {

namespace fs = std::filesystem;

struct FileName {
  std::uint64_t version;
  std::string name;
  bool is_up;
};

FileName parse_file_name(const fs::path& file) {
  const std::string direction = lowercase(file.stem().extension().string());
  const std::string stem = file.stem().stem();
  const std::size_t gap = stem.find('_');
  const auto version = parse_number<std::uint64_t>(std::string_view{stem}.substr(0, gap));
  if (!version || gap == std::string::npos || (direction != ".up" && direction != ".down")) {
    throw Error{fmt::format("{} is not named VERSION_name.up.sql or VERSION_name.down.sql",
                            in_quotes(file.string()))};
  }
  return {*version, stem.substr(gap + 1), direction == ".up"};
}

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

std::string next_version(const MigrationFolder& existing) {
  std::string now = iso8601(wall_now()).substr(0, 19);
  std::erase_if(now, [](unsigned char letter) { return std::isdigit(letter) == 0; });
  if (existing.empty()) return now;
  // A folder that counts 000001, 000002 goes on counting.
  const auto& [last, files] = *existing.rbegin();
  const std::size_t width = files.up.filename().string().find('_');
  if (last < 1'000'000) return fmt::format("{:0{}}", last + 1, width);
  return std::to_string(std::max(last + 1, *parse_number<std::uint64_t>(now)));
}

}  // namespace

Script Script::read(const fs::path& file) {
  const std::string text = read_sql_file(file);
  Script script{.file_name = file.filename(), .statements = {}, .checksum = {}};
  try {
    script.statements = split_statements(text);
    std::ranges::for_each(script.statements, refuse_misleading);
  } catch (const Error& cause) {
    throw Error{fmt::format("{}: {}", file.string(), cause.what())};
  }
  for (const Statement& statement : script.statements) script.checksum += statement.checksum;
  script.checksum = sha256_hex(script.checksum);
  return script;
}

MigrationFolder list_migrations(const fs::path& folder) {
  std::error_code error;
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, error}) {
    const bool is_hidden = entry.path().filename().string().starts_with('.');
    if (!is_hidden && lowercase(entry.path().extension().string()) == ".sql") files.insert(entry);
  }
  if (error) {
    throw ConfigError{fmt::format(
        "cannot read the migrations in {}: {}; `interlock clickhouse new NAME` starts a folder, "
        "and --dir names another",
        folder.string(), error.message())};
  }

  MigrationFolder migrations;
  for (const fs::path& file : files) {
    const FileName parsed = parse_file_name(file);
    MigrationFiles& known = migrations[parsed.version];
    const fs::path twin = parsed.is_up ? known.up : known.down.value_or("");
    if (!twin.empty()) {
      throw Error{fmt::format("{} and {} have the same version", twin.string(), file.string())};
    }
    if (parsed.is_up) known.name = parsed.name;
    (parsed.is_up ? known.up : known.down.emplace()) = file;
  }
  for (const auto& [version, known] : migrations) {
    if (known.up.empty()) throw Error{known.down->string() + " has no .up.sql file beside it"};
  }
  return migrations;
}

std::vector<std::string> create_migration(const fs::path& folder, std::string_view name) {
  std::string words{name};
  std::ranges::replace(words, ' ', '_');
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  if (words.empty() || words.size() > 200 || !std::ranges::all_of(words, is_plain)) {
    throw ConfigError{fmt::format(
        "a migration's name has up to 200 letters, digits, _ and -, not {}", in_quotes(name))};
  }
  fs::create_directories(folder);
  const std::string version = next_version(list_migrations(folder));
  std::vector<std::string> paths;
  for (const char* direction : {"up", "down"}) {
    const std::string& path =
        paths.emplace_back(folder / fmt::format("{}_{}.{}.sql", version, words, direction));
    if (!std::ofstream{path})
      throw Error{fmt::format("cannot write {}: {}", path, error_text(errno))};
  }
  return paths;
}

}  // namespace interlock::clickhouse
