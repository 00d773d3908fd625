// A program with the dashboard, and an extension of its own that has panels.

#include <filesystem>
#include <thread>

#include <interlock/errors.hpp>
#include <interlock/web.hpp>

namespace {

using namespace interlock;
using Rows = std::vector<Record>;

Rows shelves(Invocation& /*call*/) {
  return {{{"shelf", "<i>top</i>"}, {"item_count", 12345}, {"progress", "40%"}, {"unused", {}}},
          {{"shelf", "bottom"}, {"lag_s", Duration{std::chrono::seconds{90}}}}};
}

/// Takes as long as the test wants.
Rows stocktaking(Invocation& /*call*/) {
  while (std::filesystem::exists("stall"))
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  return {{{"result", "all counted"}}};
}

std::vector<Panel> panels(Invocation& /*call*/) {
  return {{"Stock & more", "Shelves", shelves},
          {"Stock & more", "Stocktaking", stocktaking},
          {"Stock & more", "Returns", [](Invocation&) { return Rows{}; }, "Nothing came back."},
          {"Stock & more", "Supplier", [](Invocation&) -> Rows { throw Error{"<b>closed</b>"}; }}};
}

std::vector<std::string> obstacles(Invocation& /*call*/, const WorkerOptions* options) {
  if (options == nullptr || options->queue != "stock") return {};
  return {"the warehouse is closed"};
}

}  // namespace

int main(int argc, char** argv) {
  return run_cli(argc, argv, {}, {web::extension(), {.obstacles = obstacles, .panels = panels}});
}
