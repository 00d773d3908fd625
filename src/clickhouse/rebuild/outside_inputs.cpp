#include "clickhouse/rebuild/outside_inputs.hpp"

#include "clickhouse/rebuild/unfit.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

/// ClickHouse does not call these deterministic, as they return several rows, look something up or
/// describe the server. None depends on a batch or on the time.
bool is_steady(std::string_view function) {
  static const Names names{"arrayJoin", "exists",   "__getScalar",    "dictHas",
                           "dictIsIn",  "timezone", "serverTimezone", "currentDatabase"};
  return names.contains(function) || function.starts_with("dictGet") ||
         function.starts_with("joinGet");
}

void check_functions(const Client& client, const Names& functions) {
  // It does call these so, though they look at the rows around their own.
  const Names stateful{"runningConcurrency", "indexHint"};
  Names deterministic;
  for (const Row& row :
       client.select({"SELECT name FROM system.functions WHERE deterministic AND name IN "
                      "{names:Array(String)}",
                      {{"names", std::vector<std::string>{functions.begin(), functions.end()}}}})) {
    deterministic.insert(row.text(0));
  }
  for (const std::string& name : functions) {
    if (is_steady(name) || (deterministic.contains(name) && !stateful.contains(name))) continue;
    refuse(
        "its query, or a default of its target, calls {}(), which may give another value when it "
        "runs again; store that value in the source, and have the query pass it on",
        name);
  }
}

void check_lookup(const Client& client, const std::string& name, bool is_final) {
  static const Names steady{"MergeTree",
                            "ReplicatedMergeTree",
                            "SharedMergeTree",
                            "Dictionary",
                            "Join",
                            "Set",
                            "Memory",
                            "Log",
                            "TinyLog",
                            "StripeLog",
                            "EmbeddedRocksDB",
                            "SystemOne"};
  const std::string engine = client
                                 .select({"SELECT any(engine) FROM system.tables WHERE database || "
                                          "'.' || name = {name:String}",
                                          {{"name", name}}})[0]
                                 .text(0);
  if (steady.contains(engine) || (engine.ends_with("MergeTree") && is_final)) return;
  if (engine.ends_with("MergeTree")) {
    refuse("it looks rows up in the {} {}, whose rows depend on merges; add FINAL there", engine,
           name);
  }
  refuse("it looks rows up in {}, which has the engine {}; read a MergeTree table or a dictionary",
         name, engine);
}

}  // namespace

void check_outside_inputs(const Client& client, const QueryShape& shape, const Layout& source,
                          const Layout& target) {
  check_functions(client, shape.functions);
  for (const auto& [name, is_final] : shape.lookups) {
    if (name == source.table.name.text()) {
      refuse("its query reads the source {} twice, so each insert meets only earlier rows", name);
    }
    if (name == target.table.name.text()) refuse("its query reads its own target");
    check_lookup(client, name, is_final);
  }
}

}  // namespace interlock::clickhouse::rebuild
