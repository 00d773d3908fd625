#pragma once

#include <interlock/clickhouse_client.hpp>

namespace interlock::clickhouse {

/// Runs a statement that ClickHouse may hand to other hosts, because of ON CLUSTER or a Replicated
/// database, for as long as it takes. Throws OutcomeUnknown, naming the hosts, unless every one has
/// completed it.
void execute_ddl(const Client& client, Query query);

}  // namespace interlock::clickhouse
