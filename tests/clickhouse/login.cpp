#include "clickhouse/login.hpp"

#include <fstream>

#include <fmt/format.h>

namespace interlock::test {
namespace {

std::string configuration(const Folder& folder, std::uint16_t native_port,
                          const std::vector<std::string>& grants) {
  constexpr std::string_view account =
      "<password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile>";
  const std::string users = folder.write(
      "users.xml",
      fmt::format(
          "<clickhouse><profiles><default/></profiles><users><default>{0}</default>"
          "<interlock>{0}<grants><query>{1}</query></grants></interlock></users></clickhouse>",
          account, fmt::join(grants, "</query><query>")));
  return fmt::format(
      "<tcp_port>{1}</tcp_port><remote_servers><alone><shard><replica><host>127.0.0.1</host>"
      "<port>{1}</port></replica></shard></alone></remote_servers>"
      "<users_config>{0}</users_config><access_control_improvements>"
      "<select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>"
      "<table_engines_require_grant>true</table_engines_require_grant>"
      "</access_control_improvements>",
      users, native_port);
}

}  // namespace

std::vector<std::string> grants_in(const std::string& page, std::string_view first_line) {
  std::ifstream input{INTERLOCK_SOURCE_DIR "/" + page};
  std::string line;
  while (std::getline(input, line) && line != first_line) {
  }
  std::vector<std::string> grants;
  while (std::getline(input, line) && line.starts_with("GRANT ")) {
    grants.push_back(line.substr(0, line.rfind(" TO ")));
  }
  if (grants.empty()) throw Error{fmt::format("{} has no grants after {}", page, first_line)};
  return grants;
}

LimitedLogin::LimitedLogin(const std::vector<std::string>& grants)
    : database_{"analytics", configuration(folder_, native_port_.number(), grants)} {
  clickhouse::Client{administrator_url()}.execute({"SYSTEM START LISTEN TCP"});
}

}  // namespace interlock::test
