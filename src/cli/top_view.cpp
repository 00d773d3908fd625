#include "cli/top_view.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "admin/records.hpp"
#include "cli/table.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::cli {
namespace {

using admin::ClassOverview;

Record with_rates(Record record, const admin::Rates& rates) {
  const auto rounded = [](double rate) { return std::round(rate * 100) / 100; };
  record.insert(record.end(), {{"per_second", rounded(rates.processed)},
                               {"failed_per_second", rounded(rates.failed)},
                               {"mean_time_s", rates.mean_time},
                               {"mean_wait_s", rates.mean_wait}});
  return record;
}

std::vector<std::string> holds_of(const ClassOverview& each) {
  return {each.holds.begin(), each.holds.end()};
}

std::string rate_text(double rate) {
  return fmt::format("{:.{}f}", rate, rate > 0 && rate < 100 ? 1 : 0);
}

Record row_of(const ClassOverview& each, std::size_t name_width) {
  return {{"class", fitted(printable(each.name), name_width)},
          {"jobs/s", rate_text(each.rates.processed)},
          {"fail/s", rate_text(each.rates.failed)},
          {"time", each.rates.mean_time ? each.rates.mean_time : each.recent.mean_time()},
          {"wait", each.rates.mean_wait ? each.rates.mean_wait : each.recent.mean_wait()},
          {"busy", each.busy},
          {"parked", each.parked},
          {"jobs/5m", each.recent.processed},
          {"fail/5m", each.recent.failed},
          {"held by", holds_of(each)}};
}

std::vector<std::string> class_lines(std::span<const ClassOverview> classes, std::size_t columns) {
  std::vector<Record> rows;
  rows.reserve(classes.size());
  for (const ClassOverview& each : classes) {
    rows.push_back(row_of(each, std::max<std::size_t>(columns * 2 / 5, 8)));
  }
  // Below the last heading, a long text is cut instead.
  constexpr std::size_t room_for_holds = 8;
  std::vector<std::string> lines = table_lines(rows);
  for (const char* dispensable : {"fail/5m", "jobs/5m", "wait", "parked", "time", "busy"}) {
    const std::string& headings = lines.front();
    if (headings.size() + (headings.ends_with("BY") ? room_for_holds : 0) <= columns) break;
    for (Record& row : rows) {
      std::erase_if(row, [&](const auto& field) { return field.first == dispensable; });
    }
    lines = table_lines(rows);
  }
  return lines;
}

}  // namespace

Record top_record(const TopSample& sample) {
  std::vector<Record> classes;
  classes.reserve(sample.classes.size());
  for (const ClassOverview& each : sample.classes) {
    Record& record = classes.emplace_back(with_rates({{"class", each.name}}, each.rates));
    record.insert(record.end(), {{"busy", each.busy},
                                 {"parked", each.parked},
                                 {"recent_processed", each.recent.processed},
                                 {"recent_failed", each.recent.failed},
                                 {"held_by", holds_of(each)}});
  }
  Record record = with_rates({{"time", sample.time}}, sample.overall);
  record.insert(record.end(), {{"stats", admin::stats_record(sample.stats)}, {"classes", classes}});
  return record;
}

std::vector<std::string> top_lines(const TopSample& sample,
                                   const std::optional<TerminalSize>& size) {
  constexpr std::size_t unbounded = 1'000'000;
  const auto [columns, rows] = size.value_or(TerminalSize{unbounded, unbounded});
  const admin::Stats& stats = sample.stats;
  std::vector<std::string> lines{
      fmt::format("{}  {} jobs/s, {} failing, {} busy in {} {}", Value{sample.time}.text(),
                  rate_text(sample.overall.processed), rate_text(sample.overall.failed), stats.busy,
                  stats.processes, stats.processes == 1 ? "process" : "processes"),
      fmt::format("{} enqueued, {} scheduled, {} retrying, {} parked, {} dead", stats.enqueued,
                  stats.scheduled, stats.retries, stats.parked, stats.dead),
      ""};

  std::span classes{sample.classes};
  const std::size_t room = std::max<std::size_t>(rows, lines.size() + 3) - lines.size() - 1;
  if (classes.size() > room) classes = classes.first(room - 1);
  if (classes.empty()) {
    lines.emplace_back("No class has run lately, and none is held back.");
  } else {
    std::ranges::move(class_lines(classes, columns), std::back_inserter(lines));
  }
  if (classes.size() < sample.classes.size()) {
    lines.push_back(fmt::format("and {} more", sample.classes.size() - classes.size()));
  }
  lines.resize(std::min(lines.size(), rows));
  for (std::string& line : lines) line = fitted(line, columns);
  return lines;
}

}  // namespace interlock::cli
