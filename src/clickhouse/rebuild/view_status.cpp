#include <fmt/format.h>

#include "clickhouse/rebuild/rebuild_state.hpp"
#include "clickhouse/status.hpp"

namespace interlock::clickhouse {
namespace {

Value size_of(std::int64_t bytes) {
  auto size = static_cast<double>(bytes);
  std::string_view units = " KMGTP";
  for (; size >= 1024 && units.size() > 1; units.remove_prefix(1)) size /= 1024;
  return Value{bytes}.shown_as(bytes < 1024 ? fmt::format("{} B", bytes)
                                            : fmt::format("{:.1f} {}iB", size, units[0]));
}

template <class Item, class Describe>
std::vector<Record> records_of(const std::vector<Item>& items, Describe describe) {
  std::vector<Record> records;
  records.reserve(items.size());
  for (const Item& item : items) records.push_back(describe(item));
  return records;
}

Value share_of(const std::optional<double>& share) {
  return share ? Value{*share}.shown_as(fmt::format("{}%", static_cast<int>(100 * *share)))
               : Value{};
}

}  // namespace

std::vector<Status::View> view_status(Site& site) {
  std::vector<Status::View> views;
  for (const auto& [name, state] : rebuild::RebuildState::load_all(site.redis, site.options)) {
    Status::View view{.name = name,
                      .state = state.finished_at ? "rebuilt" : "never rebuilt",
                      .finished_at = state.finished_at,
                      .problem = state.problem};
    if (state.work) {
      view.state = "rebuilding";
      view.next_value = state.work->next_value();
      view.progress = state.work->progress();
    }
    if (state.problem) view.state = "stopped";
    views.push_back(std::move(view));
  }
  return views;
}

std::vector<Record> rows_of(const std::vector<Status::View>& views) {
  return records_of(views, [](const auto& each) -> Record {
    return {{"view", each.name},
            {"state", each.state},
            {"next_value", each.next_value},
            {"finished_at", each.finished_at},
            {"progress", share_of(each.progress)},
            {"problem", each.problem}};
  });
}

std::vector<Record> rows_of(const std::vector<Status::Table>& old_tables) {
  return records_of(old_tables, [](const auto& each) -> Record {
    return {{"old_table", each.name}, {"rows", each.rows}, {"size", size_of(each.bytes)}};
  });
}

}  // namespace interlock::clickhouse
