#include "clickhouse/client/distributed_ddl.hpp"

#include <fmt/format.h>

#include "clickhouse/client/result.hpp"

namespace interlock::clickhouse {
namespace {

/// ON CLUSTER answers with host, port, status and error, where the status is an error's code, or
/// NULL. A Replicated database answers with shard, replica and status, which is a word.
void require_all_hosts(std::string_view answer) {
  const bool has_errors = answer.starts_with("host\tport\tstatus\terror");
  if (!has_errors && !answer.starts_with("shard\treplica\tstatus")) return;
  const Result hosts = parse_result(answer);
  std::vector<std::string> failures;
  for (const Row& host : hosts) {
    if (host.values[2] == (has_errors ? "0" : "OK")) continue;
    failures.push_back(fmt::format("{}:{} ({})", host.text(0), host.text(1),
                                   host.values[has_errors ? 3 : 2].value_or("no answer")));
  }
  if (hosts.empty()) throw OutcomeUnknown{"no host of the cluster reported a result"};
  if (failures.empty()) return;
  throw OutcomeUnknown{fmt::format("{} of {} hosts did not complete it: {}", failures.size(),
                                   hosts.rows.size(), fmt::join(failures, ", "))};
}

}  // namespace

void execute_ddl(const Client& client, Query query) {
  // There is no time limit for hosts that are at work, and no wait for those that are down.
  query.settings["distributed_ddl_task_timeout"] = "-1";
  query.settings["distributed_ddl_output_mode"] = "null_status_on_timeout_only_active";
  query.settings["default_format"] = "TabSeparatedWithNames";
  require_all_hosts(client.execute(query));
}

}  // namespace interlock::clickhouse
