// Cron, leases, the audit log and the modules' panels.

#include <algorithm>

#include <fmt/format.h>

#include "admin/cron_listing.hpp"
#include "admin/records.hpp"
#include "lease/service.hpp"
#include "support/text.hpp"
#include "web/pages/pages.hpp"
#include "web/pages/tables.hpp"
#include "web/wording.hpp"

namespace interlock::web {
namespace {

bool is_number(const Value& value) {
  return parse_number<double>(value.json()).has_value();
}

Data cell_of(const Value& value) {
  const std::string& text = value.text();
  const auto whole = parse_number<std::int64_t>(text);
  const double share =
      text.ends_with('%') ? parse_number<double>(text.substr(0, text.size() - 1)).value_or(-1) : -1;
  // Longer numbers are more often versions and ids than counts.
  const bool is_count = is_number(value) && whole >= 0 && whole < 10'000'000'000;
  return Fields{{"text", is_count ? grouped(*whole) : shortened(text, 500)},
                {"numeric", is_number(value)},
                {"meter", share >= 0 && share <= 100 ? fmt::format("{}", share) : ""}};
}

/// For views/table.html. As in the command line, a column that is blank throughout is left out.
Data table_of(const std::vector<Record>& records) {
  if (records.empty()) return {};
  const std::span shown = std::span{records}.first(std::min(records.size(), most_rows));
  std::vector<std::string> columns;
  List headings;
  for (const Record& record : shown) {
    for (const auto& [name, value] : record) {
      if (value.text() == "-" || std::ranges::count(columns, name) > 0) continue;
      columns.push_back(name);
      headings.emplace_back(Fields{{"text", label_of(name)}, {"numeric", is_number(value)}});
    }
  }
  List rows;
  for (const Record& record : shown) {
    List cells;
    for (const std::string& column : columns) {
      const auto field = std::ranges::find(record, column, &Record::value_type::first);
      cells.push_back(cell_of(field == record.end() ? Value{} : field->second));
    }
    rows.emplace_back(Fields{{"cells", cells}});
  }
  return Fields{{"headings", headings}, {"body", cut_rows(rows, records.size())}};
}

Data cron_row(const JobText& jobs, const admin::ListedEntry& listed) {
  const CronEntry& entry = listed.entry;
  // A rare tick can lie past the end of a Time.
  const auto horizon =
      std::chrono::floor<std::chrono::seconds>(wall_now()) + std::chrono::days{100 * 365};
  const std::string text =
      fmt::format(R"({{"class":{},"args":{}}})", json_string(entry.job.class_name), entry.job.args);
  List arguments;
  for (const auto& json : jobs.arguments_of(job::Payload{text}, Arguments::hidden)) {
    arguments.emplace_back(Fields{{"json", shortened(json.value_or(""), 60)}});
  }
  return Fields{{"name", entry.name},
                {"description", entry.description},
                {"cron", entry.cron},
                {"class", entry.job.class_name},
                {"link", class_link(entry.job.class_name)},
                {"arguments", arguments},
                {"queue", entry.job.queue},
                {"zone", listed.source == admin::ZoneSource::entry ? "" : listed.describe_zone()},
                {"disabled", !entry.enabled},
                {"in_ruby", listed.is_disabled_in_ruby},
                {"next", listed.next ? moment(std::min(*listed.next, horizon)) : Data{}}};
}

Page cron_page(const Visit& visit) {
  List rows;
  const Workers& workers = visit.dashboard.invocation.workers();
  for (const auto& listed :
       admin::list_cron(workers, admin::read_cron_state(visit.dashboard.store, workers))) {
    rows.push_back(cron_row(visit.dashboard.job_text, listed));
  }
  return {.title = "Cron", .view = "cron", .fields = {{"entries", rows_of(rows)}}, .live = true};
}

Fields read_phase(lease::Service& service) {
  Fields fields;
  List facts;
  for (const auto& [name, value] : admin::lease_phase_record(service)) {
    if (name == "phase") fields.emplace_back("phase_" + value.json(), true);
    if (name == "phase" || value.text() == "-") continue;
    facts.emplace_back(Fields{{"label", label_of(name)}, {"value", value.text()}});
  }
  fields.emplace_back("facts", facts);
  return fields;
}

Page leases(const Visit& visit) {
  const std::string text = visit["q"];
  const auto read = [service = visit.dashboard.leases, text] {
    std::vector<Record> rows = admin::lease_rows(lease::leases_of(service));
    std::erase_if(rows, [&](const Record& row) {
      return lowercase(row.front().second.text()).find(lowercase(text)) == std::string::npos;
    });
    return Fields{{"table", table_of(rows)}};
  };
  Lookups& lookups = visit.dashboard.lookups;
  lookups.begin("phase", [service = visit.dashboard.leases] { return read_phase(*service); });
  return {.title = "Leases",
          .view = "leases",
          .fields = {{"q", text},
                     {"list", visit.look_up("leases " + text, read)},
                     {"move", lookups.result("phase", visit.deadline)}},
          .live = true};
}

Page audit(const Visit& visit) {
  constexpr std::int64_t page_length = 50;
  const std::string text = visit["q"];
  const std::int64_t start = visit.integer("from", 0, store::audit_length).value_or(0);
  const auto read = [&store = visit.dashboard.store, text, start] {
    std::vector<store::AuditEntry> entries =
        store::read_audit(store, text.empty() ? start + page_length + 1 : store::audit_length);
    std::erase_if(entries, [wanted = lowercase(text)](const store::AuditEntry& entry) {
      return lowercase(fmt::format("{}\n{}\n{}\n{}\n{}", entry.by, entry.action, entry.target,
                                   entry.details, entry.reason))
                 .find(wanted) == std::string::npos;
    });
    const std::int64_t end = std::min(start + page_length, std::ssize(entries));
    List rows;
    for (std::int64_t index = start; index < end; ++index)
      rows.push_back(audit_row(entries[index]));
    const auto from = [&](std::int64_t first) {
      return link("audit", {{"q", text}, {"from", std::to_string(first)}});
    };
    return Fields{{"changes", rows_of(rows)},
                  {"newer", start > 0 ? from(std::max<std::int64_t>(start - page_length, 0)) : ""},
                  {"older", end < std::ssize(entries) ? from(end) : ""}};
  };
  return {.title = "Audit log",
          .view = "audit",
          .fields = {{"q", text},
                     {"list", visit.look_up(fmt::format("audit {} {}", start, text), read)}},
          .live = true};
}

Page module_page(const Visit& visit) {
  Dashboard& dashboard = visit.dashboard;
  const std::string name = visit["page"];
  std::vector<std::pair<std::string, const Panel*>> started;
  for (const Panel& panel : dashboard.panels) {
    if (panel.page != name) continue;
    started.emplace_back(fmt::format("panel {} {}", started.size(), name), &panel);
    dashboard.lookups.begin(started.back().first, [&dashboard, &panel] {
      return Fields{{"table", table_of(panel.rows(dashboard.invocation))}};
    });
  }
  if (started.empty()) throw HttpError{404, "No module has such a page."};
  List panels;
  for (const auto& [key, panel] : started) {
    panels.emplace_back(Fields{{"heading", panel->title},
                               {"if_empty", panel->if_empty.empty() ? "None." : panel->if_empty},
                               {"list", dashboard.lookups.result(key, visit.deadline)}});
  }
  return {.title = name, .view = "module", .fields = {{"panels", panels}}, .live = true};
}

}  // namespace

void add_listings(Routes& routes) {
  routes.pages["cron"] = cron_page;
  routes.pages["leases"] = leases;
  routes.pages["audit"] = audit;
  routes.pages["module"] = module_page;
}

}  // namespace interlock::web
