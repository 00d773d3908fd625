// The outbox and the claims of the example application. Other actions go to `run_cli`.

#include <fstream>
#include <random>
#include <thread>

#include "cells/grpc/client.hpp"
#include "forge.hpp"
#include "protocol.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using interlock::Invocation;
using interlock::postgres::Connection;

const Events& events() {
  static const Events file{environment("BENCH_EVENTS")};
  return file;
}

struct Timed {
  static constexpr std::string_view name = "Bench::Timed";
  void perform(interlock::Context&, std::int64_t due) { events().report("due", due); }
};

Connection connect() {
  return Connection{environment("DATABASE_URL")};
}

interlock::cells::CellOptions cell_of(const Invocation& invocation) {
  return interlock::cells::read_cell(invocation.settings(), forge::claims()).value();
}

void install(Invocation& invocation, std::int64_t) {
  Connection database = connect();
  forge::Forge{interlock::cells::Cell{cell_of(invocation)}, database}.install();
}

/// Each job is a transaction of its own, and is due when that begins.
void commit_jobs(Invocation&, std::int64_t count) {
  Connection database = connect();
  const interlock::Client jobs = interlock::postgres::outbox(database);
  for (std::int64_t done = 0; done < count; ++done) {
    std::this_thread::sleep_for(5ms);
    const std::int64_t due = now_microseconds();
    jobs.enqueue<Timed>(due);
    events().report("committed", due);
  }
}

void add_redirects(Invocation& invocation, std::int64_t count) {
  Connection database = connect();
  interlock::cells::Transaction save{interlock::cells::Cell{cell_of(invocation)}, database};
  save.insert_all("RedirectRoute",
                  "INSERT INTO redirect_routes (namespace_id, path) "
                  "SELECT n, 'group/project-' || n FROM generate_series(1, $1) n",
                  count);
  save.commit();
}

/// The claims of `add_redirects`, 500 to a statement, straight into the service's table.
void insert_claims(Invocation&, std::int64_t count) {
  Connection database = connect();
  events().report("first", 0);
  for (std::int64_t id = 1; id <= count;) {
    std::vector<std::int64_t> ids;
    std::vector<std::string> values;
    for (; id <= count && ids.size() < 500; ++id) {
      ids.push_back(id);
      values.push_back("group/project-" + std::to_string(id));
    }
    database.prepared(
        "INSERT INTO claims (bucket_type, bucket_value, cell_id, subject_type, subject_id, "
        "source_type, source_id) SELECT 3, value, 1, 2, id, 7, int8send(id) "
        "FROM unnest($1::text[], $2::bigint[]) AS given (value, id)",
        values, ids);
  }
  events().report("last", count);
}

void rename_group(Invocation& invocation, std::int64_t descendants) {
  Connection database = connect();
  const std::string path = "group" + std::to_string(descendants);
  database.query(
      "INSERT INTO routes (path) SELECT $1::text UNION ALL "
      "SELECT $1 || '/project-' || n FROM generate_series(1, $2) n",
      path, descendants);
  database.script("ANALYZE routes");
  forge::Forge{interlock::cells::Cell{cell_of(invocation)}, database}.move_group(path,
                                                                                 path + "-new");
}

/// Random values among `claims`. The two kinds of lookup take turns, and report nanoseconds.
void look_up(Invocation& invocation, std::int64_t claims) {
  Connection database = connect();
  const interlock::cells::TopologyClient service{cell_of(invocation).topology, {}, 1, 10s};
  std::mt19937_64 random{std::random_device{}()};
  const auto time = [&](const char* event, const auto& find) {
    for (int done = 0; done < 500; ++done) {
      const std::string value = "group/project-" + std::to_string(1 + (random() % claims));
      const auto began = std::chrono::steady_clock::now();
      find(value);
      events().report(event, (std::chrono::steady_clock::now() - began).count());
    }
  };
  for (int round = 0; round < 10; ++round) {
    time("bare", [&](const std::string& value) {
      database.prepared("SELECT cell_id FROM claims WHERE bucket_type = 3 AND bucket_value = $1",
                        value)[0];
    });
    time("classify", [&](const std::string& value) { service.classify({3, value}).value(); });
  }
}

interlock::Command action(std::string name, void (*run)(Invocation&, std::int64_t)) {
  return {std::move(name), "", {{"COUNT", ""}}, {}, [run](Invocation& invocation) {
            run(invocation, invocation.integer("COUNT").value_or(0));
            return 0;
          }};
}

void report_peak_memory() {
  std::ifstream status{"/proc/self/status"};
  std::int64_t kilobytes = 0;
  for (std::string word; status >> word && word != "VmHWM:";) continue;
  if (status >> kilobytes) events().report("peak", kilobytes);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  interlock::Workers workers;
  workers.add<Timed>();
  const int code = interlock::run_cli(
      argc, argv, std::move(workers),
      {interlock::postgres::extension(),
       interlock::cells::extension(forge::claims()),
       {{action("install", install), action("commit-jobs", commit_jobs),
         action("add-redirects", add_redirects), action("insert-claims", insert_claims),
         action("rename-group", rename_group), action("look-up", look_up)}}});
  report_peak_memory();
  return code;
}
