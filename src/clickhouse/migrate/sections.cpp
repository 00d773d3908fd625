#include "clickhouse/migrate/sections.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <vector>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "clickhouse/client/result.hpp"
#include "clickhouse/client/sql.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

struct Marker {
  enum class Kind { up, down, begin, end, variables_on, variables_off, no_effect };

  Kind kind;
  /// What stands before `Up`.
  std::string prefix;
};

constexpr std::string_view dbmate_prefix = "migrate:";

bool is_visible(char letter) {
  return std::isgraph(static_cast<unsigned char>(letter)) != 0;
}

/// Those of a line that is a comment, in lower case.
std::vector<std::string> comment_words(std::string_view line) {
  line = {std::ranges::find_if(line, is_visible), line.end()};
  if (!line.starts_with("--")) return {};
  line.remove_prefix(std::min(line.find_first_not_of('-'), line.size()));
  std::vector<std::string> words;
  for (auto start = line.begin(); start != line.end();) {
    const auto end = std::find_if_not(start, line.end(), is_visible);
    if (end != start) words.push_back(lowercase({start, end}));
    start = std::find_if(end, line.end(), is_visible);
  }
  return words;
}

std::optional<Marker> marker_in(std::string_view line) {
  using enum Marker::Kind;
  std::vector<std::string> words = comment_words(line);
  if (words.empty()) return std::nullopt;
  // What follows dbmate's marker is about transactions, which ClickHouse does not have.
  if (words[0] == "migrate:up") return Marker{up, std::string{dbmate_prefix}};
  if (words[0] == "migrate:down") return Marker{down, std::string{dbmate_prefix}};
  if (words[0] != "+goose" && words[0] != "+migrate") return std::nullopt;

  static const std::map<std::string, Marker::Kind> annotations{{"up", up},
                                                               {"up notransaction", up},
                                                               {"down", down},
                                                               {"down notransaction", down},
                                                               {"statementbegin", begin},
                                                               {"statementend", end},
                                                               {"envsub on", variables_on},
                                                               {"envsub off", variables_off},
                                                               {"no transaction", no_effect}};
  const auto found =
      annotations.find(fmt::to_string(fmt::join(words.begin() + 1, words.end(), " ")));
  if (found == annotations.end()) throw Error{in_quotes(line) + " is not a known annotation"};
  return Marker{found->second, words[0] + ' '};
}

/// Such as `-- goose Down` or `-- migrate:dwon`.
bool resembles_marker(std::string_view line) {
  const std::vector<std::string> words = comment_words(line);
  std::string letters = fmt::to_string(fmt::join(words, ""));
  std::erase_if(letters, [](unsigned char letter) { return std::isalpha(letter) == 0; });
  return letters == "goosedown" || letters == "migratedown" ||
         (words.size() == 1 && words[0].starts_with(dbmate_prefix));
}

/// Follows a file line by line.
class SectionReader {
 public:
  SectionReader(std::optional<Direction> named, Direction wanted)
      : wanted_{wanted}, current_{named} {}

  void read(std::string_view line, int number) {
    if (const std::optional<Marker> marker = marker_in(line)) {
      obey(*marker);
    } else if (has_up_ && current_ == Direction::up && resembles_marker(line)) {
      // As a comment, it would let the statements for going down run on the way up.
      throw Error{in_quotes(line) + " is not spelled as `-- +goose Down` or `-- migrate:down`"};
    } else if (!current_) {
      preamble_.append(line) += '\n';
    } else if (current_ == wanted_) {
      section_.sql += line;
      if (has_variables_) section_.lines_with_variables.insert(number);
    }
    section_.sql += '\n';
  }

  Section finish() && {
    if (!current_) {
      throw Error{
          "it has no line `-- +goose Up` or `-- migrate:up`; add one, or end its name with "
          ".up.sql"};
    }
    if (const std::vector<Token> stray = tokenize(preamble_); !stray.empty()) {
      throw Error{in_quotes(stray[0].text) + " stands before the section for going up"};
    }
    if (is_in_statement_) throw Error{"a StatementBegin has no StatementEnd"};
    if (wanted_ == Direction::down && !has_down_ && current_ != Direction::down) {
      throw Error{
          "it has no .down.sql file or section for going down, so it cannot be rolled back"};
    }
    return std::move(section_);
  }

 private:
  void obey(const Marker& marker) {
    using enum Marker::Kind;
    if (marker.kind == variables_on || marker.kind == variables_off) {
      has_variables_ = marker.kind == variables_on;
      return;
    }
    if (marker.kind == no_effect) return;
    if (is_in_statement_ != (marker.kind == end)) {
      throw Error{"StatementBegin and StatementEnd do not pair up"};
    }
    is_in_statement_ = marker.kind == begin;
    // These markers end a statement that has no semicolon.
    if (current_ == wanted_) section_.sql += ';';
    if (marker.kind == up) enter(Direction::up, has_up_, marker);
    if (marker.kind == down) enter(Direction::down, has_down_, marker);
  }

  void enter(Direction direction, bool& was_entered, const Marker& marker) {
    // dbmate takes several pairs of sections, and runs those of one direction from the top.
    if (was_entered && (marker.prefix != dbmate_prefix || current_ == direction)) {
      throw Error{"this section has begun before"};
    }
    if (direction == Direction::down && !current_) {
      throw Error{"the section for going up must come first"};
    }
    was_entered = true;
    current_ = direction;
  }

  const Direction wanted_;
  std::optional<Direction> current_;
  Section section_;
  std::string preamble_;
  bool has_up_ = false;
  bool has_down_ = false;
  bool is_in_statement_ = false;
  bool has_variables_ = false;
};

}  // namespace

Section read_section(std::string_view text, std::optional<Direction> named, Direction wanted) {
  SectionReader reader{named, wanted};
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    try {
      reader.read(line, ++number);
    } catch (const Error& cause) {
      throw Error{fmt::format("line {}: {}", number, cause.what())};
    }
  }
  return std::move(reader).finish();
}

std::optional<std::string> empty_sections_like(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    const std::optional<Marker> marker = marker_in(line);
    if (!marker) continue;
    if (marker->prefix == dbmate_prefix) return "-- migrate:up\n\n-- migrate:down\n";
    return fmt::format("-- {0}Up\n\n-- {0}Down\n", marker->prefix);
  }
  return std::nullopt;
}

}  // namespace interlock::clickhouse
