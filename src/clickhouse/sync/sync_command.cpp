#include <fmt/format.h>

#include "clickhouse/commands.hpp"
#include "support/spelling.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

int run_sync(Invocation& invocation, Operation& operation) {
  const std::string name = *invocation.text("NAME");
  const SyncResult result = invocation.has("--retry-rejected")
                                ? operation.warehouse.retry_rejected(name, operation.observer)
                                : operation.warehouse.sync(name, operation.observer);
  std::string text = fmt::format("Inserted {}.", count_of(result.records_inserted, "row"));
  if (result.records_rejected > 0) {
    text += fmt::format(" Set {} aside, in PostgreSQL's table interlock_clickhouse_rejects.",
                        count_of(result.records_rejected, "row"));
  }
  invocation.answer(Record{{"records_inserted", result.records_inserted},
                           {"records_rejected", result.records_rejected},
                           {"reached_end_of_table", result.reached_end_of_table}},
                    text);
  return 0;
}

}  // namespace

Command sync_command(const SharedOptions& options) {
  constexpr auto required = interlock::Parameter::Kind::required;
  return operation(
      options,
      {"clickhouse sync",
       "Send a sync's pending rows from PostgreSQL now",
       {{"NAME", "A key of clickhouse.syncs", required, keys_of(options, &Options::syncs)},
        {"--retry-rejected", "Try the rows that were set aside instead"},
        wait_parameter()},
       {"clickhouse sync finished_builds"}},
      run_sync);
}

}  // namespace interlock::clickhouse
