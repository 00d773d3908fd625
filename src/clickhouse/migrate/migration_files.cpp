#include "clickhouse/migrate/migration_files.hpp"

#include <algorithm>
#include <cctype>
#include <fstream>
#include <set>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "clickhouse/text_file.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::clickhouse {
namespace {

namespace fs = std::filesystem;

struct FileName {
  std::uint64_t version;
  std::string name;
};

std::string leading_digits(const fs::path& file) {
  const std::string name = file.filename();
  return name.substr(0, name.find_first_not_of("0123456789"));
}

bool is_migration(const fs::path& file) {
  const std::string name = file.filename();
  if (is_go_code(file)) return !leading_digits(file).empty() && !name.ends_with("_test.go");
  return !name.starts_with('.') && lowercase(file.extension().string()) == ".sql";
}

FileName parse_file_name(const fs::path& file) {
  const bool has_direction = direction_in_name(file).has_value();
  const std::string digits = leading_digits(file);
  std::string name =
      (has_direction ? file.stem().stem() : file.stem()).string().substr(digits.size());
  const auto version = parse_number<std::uint64_t>(digits);
  // dbmate takes anything after the digits.
  if (!version || (has_direction && !name.starts_with('_'))) {
    throw Error{fmt::format(
        "{} is not named VERSION_name.up.sql, VERSION_name.down.sql or VERSION_name.sql",
        in_quotes(file.string()))};
  }
  if (name.starts_with('_') || name.starts_with('-')) name.erase(0, 1);
  return {*version, name};
}

/// The markers of the newest migration, if it has both directions in one file.
std::optional<std::string> sections_in_use(const MigrationFolder& existing) {
  const auto newest = std::find_if(existing.rbegin(), existing.rend(),
                                   [](const auto& each) { return !is_go_code(each.second.up); });
  if (newest == existing.rend() || direction_in_name(newest->second.up)) return std::nullopt;
  return empty_sections_like(read_sql_file(newest->second.up));
}

std::string next_version(const MigrationFolder& existing) {
  std::string now = iso8601(wall_now()).substr(0, 19);
  std::erase_if(now, [](unsigned char letter) { return std::isdigit(letter) == 0; });
  if (existing.empty()) return now;
  // A folder that counts 000001, 000002 goes on counting.
  const auto& [last, files] = *existing.rbegin();
  const std::size_t width = leading_digits(files.up).size();
  if (last < 1'000'000) return fmt::format("{:0{}}", last + 1, width);
  return std::to_string(std::max(last + 1, *parse_number<std::uint64_t>(now)));
}

}  // namespace

std::optional<Direction> direction_in_name(const fs::path& file) {
  const std::string suffix = lowercase(file.stem().extension().string());
  if (suffix == ".up") return Direction::up;
  return suffix == ".down" ? std::optional{Direction::down} : std::nullopt;
}

bool is_go_code(const fs::path& file) {
  return file.extension() == ".go";
}

MigrationFolder list_migrations(const fs::path& folder) {
  std::error_code error;
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, error}) {
    if (is_migration(entry)) files.insert(entry);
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
    const bool is_up = direction_in_name(file) != Direction::down;
    MigrationFiles& known = migrations[parsed.version];
    const fs::path twin = is_up ? known.up : known.down.value_or("");
    if (!twin.empty()) {
      throw Error{fmt::format("{} and {} have the same version", twin.string(), file.string())};
    }
    if (is_up) known.name = parsed.name;
    (is_up ? known.up : known.down.emplace()) = file;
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
  const MigrationFolder existing = list_migrations(folder);
  const std::string stem = folder / fmt::format("{}_{}", next_version(existing), words);
  const std::optional<std::string> sections = sections_in_use(existing);
  std::vector<std::string> paths{stem + ".up.sql", stem + ".down.sql"};
  if (sections) paths = {stem + ".sql"};
  for (const std::string& path : paths) {
    if (!(std::ofstream{path} << sections.value_or("") << std::flush)) {
      throw Error{fmt::format("cannot write {}: {}", path, error_text(errno))};
    }
  }
  return paths;
}

}  // namespace interlock::clickhouse
