#include "redis/info.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::redis {

std::string Info::text(std::string_view name) const {
  const std::size_t line = lines_.find(fmt::format("\n{}:", name));
  if (line == std::string::npos) return "";
  const std::size_t start = line + name.size() + 2;
  return lines_.substr(start, lines_.find('\r', start) - start);
}

std::int64_t Info::number(std::string_view name) const {
  return parse_number<std::int64_t>(text(name)).value_or(0);
}

bool Info::is_too_old() const {
  const std::string number = version();
  return parse_number<int>(number.substr(0, number.find('.'))).value_or(7) < 7;
}

bool reports_outage(Connection& connection) {
  if (connection.mode() != Connection::Mode::cluster) return false;
  connection.send(Command{"CLUSTER", "INFO"});
  return Info{connection.receive().text}.text("cluster_state") == "fail";
}

}  // namespace interlock::redis
