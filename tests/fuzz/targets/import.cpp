// A file for `jobs import`.

#include <sstream>

#include <interlock/errors.hpp>

#include "admin/transfer.hpp"
#include "fuzz/target.hpp"
#include "support/text.hpp"

namespace interlock::fuzz {
namespace {

std::optional<std::int64_t> jobs_in(const std::string& file) {
  std::istringstream in{file};
  return unless_refused<ConfigError>([&] { return admin::check_import(in).jobs; });
}

void check(std::string_view input) {
  const std::string file{input};
  const std::optional<std::int64_t> count = jobs_in(file);

  std::optional<std::int64_t> line_by_line = 0;
  std::string from_windows;
  std::istringstream lines{file};
  for (std::string line; std::getline(lines, line);) {
    const std::optional<std::int64_t> jobs = jobs_in(line);
    require(jobs <= 1, "a line holds at most one job");
    line_by_line = line_by_line && jobs ? std::optional{*line_by_line + *jobs} : std::nullopt;
    from_windows += line + "\r\n\r\n";
  }
  require(count == line_by_line, "a file is accepted if each of its lines is");
  require(count == jobs_in(from_windows), "CRLF and blank lines change nothing");
  require(jobs_in(R"({"set":"dead","score":"1","payload":)" + json_string(input) + '}') == 1,
          "any payload can come back from an export");
}

const Target target{"import", check};

}  // namespace
}  // namespace interlock::fuzz
