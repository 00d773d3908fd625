#include "clickhouse/text_file.hpp"

#include <fstream>

#include <fmt/format.h>

#include <interlock/errors.hpp>

#include "job/json.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {

std::string read_sql_file(const std::filesystem::path& file) {
  constexpr std::size_t most_bytes = std::size_t{16} << 20;
  const auto refuse = [&](std::string_view why) {
    throw Error{fmt::format("cannot read {}: {}", file.string(), why)};
  };
  std::ifstream input{file, std::ios::binary};
  std::string text;
  for (char letter = 0, previous = 0; input.get(letter); previous = letter) {
    if (letter != '\n' || previous != '\r') text += letter == '\r' ? '\n' : letter;
    if (text.size() > most_bytes) refuse("it is larger than 16 MB");
  }
  if (!input.eof()) refuse(error_text(errno));
  if (!job::is_utf8(text) || text.find('\0') != std::string::npos) {
    refuse("it is not UTF-8 text; save it in that encoding");
  }
  return text;
}

}  // namespace interlock::clickhouse
