// A worker that writes to ClickHouse, in a program that can also migrate it:
//   example_clickhouse clickhouse migrate
//   example_clickhouse run
//   example_clickhouse enqueue RecordVisit '["/pricing", 120]'

#include <cstdint>
#include <cstdlib>
#include <string>

#include <interlock/clickhouse.hpp>
#include <interlock/interlock.hpp>

namespace clickhouse = interlock::clickhouse;

struct RecordVisit {
  static constexpr std::string_view name = "RecordVisit";
  static interlock::WorkerOptions options() { return {.writes_to_clickhouse = true}; }

  void perform(interlock::Context& job, const std::string& path, std::int64_t milliseconds) const {
    // With the token, a table that deduplicates inserts takes a rerun of this job once.
    client.execute({"INSERT INTO visits VALUES ({path:String}, {milliseconds:Int64})",
                    {{"path", path}, {"milliseconds", milliseconds}},
                    {{"insert_deduplication_token", std::string{job.jid()}}}});
  }

  clickhouse::Client client;
};

int main(int argc, char** argv) {
  interlock::Workers workers;
  workers.add<RecordVisit>([]() -> const RecordVisit& {
    const char* url = std::getenv("CLICKHOUSE_URL");
    static const RecordVisit worker{clickhouse::Client{url != nullptr ? url : ""}};
    return worker;
  });
  return interlock::run_cli(argc, argv, std::move(workers), {clickhouse::extension()});
}
