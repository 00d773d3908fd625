#include "postgres/commands.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/format.h>

#include "cells/checks.hpp"
#include "cells/grpc/client.hpp"
#include "cells/grpc/server.hpp"
#include "cells/lease_outcomes.hpp"
#include "cells/reconciliation.hpp"
#include "cells/settings.hpp"
#include "postgres/outbox.hpp"
#include "support/text.hpp"
#include "support/url.hpp"
#include "support/waiting.hpp"

namespace interlock::cells {
namespace {

using Claims = std::vector<Claimable>;

constexpr const char* no_conflicts = "No claim is in conflict.";

int serve(Invocation& invocation) {
  ServiceOptions options = read_topology(invocation.settings());
  if (options.database_url.empty()) postgres::required_database_url(invocation.settings());
  if (const auto listen = invocation.parsed("--listen", ListenAddress::parse)) {
    if (!*listen) throw ConfigError{"--listen: expected HOST:PORT"};
    options.listen = **listen;
  }
  options.metrics = invocation.parsed("--metrics", ListenAddress::parse).value_or(options.metrics);
  options.log = invocation.server_options().log;
  if (invocation.has("--json")) options.log.format = LogFormat::json;

  const StopOnSignal stop;
  const TopologyServer server{std::move(options)};
  sleep_unless_stopped(stop.token(), Duration::max());
  return 0;
}

CellOptions configured_cell(const Invocation& invocation, const Claims& claims) {
  if (auto options = read_cell(invocation.settings(), claims)) return std::move(*options);
  throw ConfigError{
      "this is not a cell: add `cell: {id: 1, topology: HOST:PORT}` to interlock.yml"};
}

std::int64_t limit_of(const Invocation& invocation) {
  return invocation.integer("--limit").value_or(postgres::default_rows);
}

Record record_of(const ClaimRecord& record) {
  constexpr std::array statuses{"unknown", "active", "creating", "destroying"};
  const auto status = static_cast<std::size_t>(record.status);
  const Claim& claim = record.claim;
  return {{"bucket", bucket_name(claim.bucket.type)},
          {"value", claim.bucket.value},
          {"status", statuses.at(status < statuses.size() ? status : 0)},
          {"source_type", claim.source.type},
          {"source_id", key_text(claim.source)},
          {"subject_type", claim.subject.type},
          {"subject_id", claim.subject.id}};
}

int list(Invocation& invocation, const CellState& cell) {
  const auto bucket = invocation.parsed("--bucket", parse_bucket_type);
  const std::int64_t limit = limit_of(invocation);
  std::set<int> sources;
  for (const Claimable& claim : cell.options.claims) sources.insert(claim.source);
  std::vector<Record> rows;
  for (const int source : sources) {
    RecordQuery query{source, bucket ? std::vector{*bucket} : std::vector<int>{}};
    while (std::ssize(rows) <= limit) {
      const RecordPage page = cell.patient->records(query);
      for (const ClaimRecord& record : page.records) rows.push_back(record_of(record));
      if (!page.truncated || page.records.empty()) break;
      query.after = page.records.back().claim.source.id;
    }
  }
  if (std::ssize(rows) > limit) {
    rows.resize(limit);
    invocation.note("there are more; raise --limit");
  }
  invocation.print_table(rows, "This cell has no claims.");
  return 0;
}

std::vector<Record> conflict_rows(postgres::Connection& database, std::int64_t most) {
  std::vector<Record> rows;
  for (const postgres::Row row :
       database.query("SELECT bucket_type, bucket_value, date_part('epoch', first_seen), reason "
                      "FROM interlock_claim_conflicts ORDER BY first_seen, bucket_value LIMIT $1",
                      most)) {
    rows.push_back({{"bucket", bucket_name(static_cast<int>(row.integer(0)))},
                    {"value", row.view(1)},
                    {"since", from_epoch_seconds(row.number(2))},
                    {"reason", row.view(3)}});
  }
  return rows;
}

int list_conflicts(Invocation& invocation, const CellState& cell) {
  invocation.print_table(conflict_rows(*cell.pool.take(), limit_of(invocation)), no_conflicts);
  return 0;
}

/// Returns whether all is well.
bool report_findings(const Invocation& invocation, const CellState& cell) {
  const std::int64_t limit = limit_of(invocation);
  std::array<std::int64_t, 4> counts{};
  std::vector<Record> findings;
  const auto note = [&](const Discrepancy& discrepancy) {
    ++counts.at(static_cast<std::size_t>(discrepancy.kind));
    if (std::ssize(findings) == limit) return;
    findings.push_back({{"problem", to_string(discrepancy.kind)},
                        {"bucket", bucket_name(discrepancy.bucket.type)},
                        {"value", discrepancy.bucket.value},
                        {"detail", discrepancy.detail}});
  };
  const Progress progress = invocation.progress("comparing rows with claims");
  const std::int64_t rows = verify(cell, note, [&](std::int64_t more) { progress.add(more); });

  Record summary{{"rows", rows}};
  std::vector<std::string> words;
  for (std::size_t kind = 0; kind < counts.size(); ++kind) {
    const std::string_view name = to_string(static_cast<Discrepancy::Kind>(kind));
    summary.emplace_back(name, counts.at(kind));
    words.push_back(fmt::format("{} {}", counts.at(kind), name));
  }
  summary.emplace_back("findings", findings);
  if (!findings.empty() && !invocation.has("--json")) invocation.print_table(findings, "");
  invocation.answer(summary, fmt::format("Checked {} rows: {}.", rows, fmt::join(words, ", ")));
  return counts == decltype(counts){};
}

int run_verify(Invocation& invocation, const CellState& cell) {
  return report_findings(invocation, cell) ? 0 : 1;
}

void confirm_release(const Invocation& invocation, const CellState& cell,
                     const std::string& release) {
  invocation.note(fmt::format("{}; check that {} is the database of cell {}", release,
                              cell.pool.take()->describe(), cell.options.id));
  invocation.confirm("Release those claims, so that any cell can take their values?");
}

int run_reconcile(Invocation& invocation, const CellState& cell) {
  if (invocation.has("--dry-run")) {
    report_findings(invocation, cell);
    return 0;
  }
  if (!cell.options.enabled) throw Error{"claims are disabled by cell.enabled"};
  if (invocation.has("--restart")) forget_position(cell);
  std::optional<Progress> progress = invocation.progress("reconciling rows");
  ReleaseGuard guard{cell, [&](const std::string& release) {
                       progress.reset();
                       confirm_release(invocation, cell, release);
                       progress = invocation.progress("reconciling rows");
                     }};
  const std::int64_t leases = recover_leases(cell, guard);
  const auto tally = [&](std::int64_t rows) {
    if (progress) progress->add(rows);
  };
  const Reconciled total = reconcile(cell, guard, [](const Converged&) {}, tally);
  retry_conflicts(cell);
  if (total.resumed) invocation.note("went on from where an earlier run had stopped");
  invocation.answer(Record{{"rows", total.rows},
                           {"claimed", total.claimed},
                           {"released", total.released},
                           {"conflicting", total.conflicts},
                           {"leases_settled", leases},
                           {"resumed", total.resumed}},
                    fmt::format("Checked {} rows: {} claimed, {} released, {} conflicting.",
                                total.rows, total.claimed, total.released, total.conflicts));
  return total.conflicts == 0 ? 0 : 1;
}

/// Outside a cell, it asks the service that the file's `topology:` describes.
TopologyClient client_for(const Invocation& invocation) {
  const std::optional<CellOptions> cell = read_cell(invocation.settings());
  const ListenAddress own = read_topology(invocation.settings()).listen;
  const std::string address =
      invocation.text("--topology")
          .value_or(cell ? cell->topology
                         : host_and_port(own.host, own.port.value_or(default_topology_port)));
  return {address, cell ? cell->tls : std::nullopt, 0, patient_timeout};
}

int classify(Invocation& invocation) {
  const Bucket bucket{*invocation.parsed("BUCKET", parse_bucket_type), *invocation.text("VALUE")};
  const std::optional<std::string> address = client_for(invocation).classify(bucket);
  if (!address) throw Error{describe(bucket) + " is not claimed"};
  invocation.answer(Record{{"address", *address}}, printable(*address));
  return 0;
}

std::vector<Command> commands(const Claims& claims) {
  const auto in_cell = [&](int (*run)(Invocation&, const CellState&)) {
    return [=](Invocation& invocation) {
      postgres::required_database_url(invocation.settings());
      const Cell cell{configured_cell(invocation, claims)};
      if (state_of(cell).options.claims.empty()) throw ConfigError{"cell.claims declares nothing"};
      postgres::require_installed(*state_of(cell).pool.take(), claims_schema());
      return run(invocation, state_of(cell));
    };
  };
  const auto install = [](Invocation& invocation) {
    return postgres::install_and_report(invocation, {postgres::outbox_schema(), claims_schema()});
  };
  const auto buckets = [claims](Invocation& invocation) {
    std::vector<std::string> names;
    const CellOptions cell = configured_cell(invocation, claims);
    names.reserve(cell.claims.size());
    for (const Claimable& claim : cell.claims) names.push_back(bucket_name(claim.bucket));
    return names;
  };
  const Parameter limit{"--limit COUNT", "Show at most so many (default: 100)"};
  return {
      {"topology", "The service that keeps values unique across cells"},
      {"topology serve",
       "Serve claims and routing over gRPC until stopped",
       {{"--listen HOST:PORT", "For gRPC (default: 127.0.0.1:9095)"},
        {"--metrics HOST:PORT", "For /metrics, /healthz and /readyz, or off"}},
       {"topology serve --listen 127.0.0.1:9095"},
       serve},
      {"claims", "Inspect and repair this cell's claims"},
      {"claims install",
       "Create or upgrade a cell's tables in DATABASE_URL",
       {},
       {"claims install"},
       install},
      {"claims list",
       "List this cell's claims",
       {{"--bucket BUCKET", "Only this bucket", Parameter::Kind::single, buckets}, limit},
       {"claims list --bucket routes"},
       in_cell(list)},
      {"claims conflicts",
       "List the values that rows hold and cannot claim",
       {limit},
       {"claims conflicts"},
       in_cell(list_conflicts)},
      {"claims verify",
       "Report missing, orphaned and conflicting claims",
       {limit},
       {"claims verify"},
       in_cell(run_verify)},
      {"claims reconcile",
       "Make the claims match the rows",
       {{"--restart", "Do not go on from where an earlier run stopped"},
        {"--dry-run", "Only report, as verify does"},
        {"-y,--yes", "Do not ask before releasing a large share of the claims"},
        limit},
       {"claims reconcile"},
       in_cell(run_reconcile)},
      {"claims classify",
       "Print the address of the cell that has a value",
       {{"BUCKET", "Such as routes or emails, or a number", Parameter::Kind::required, buckets},
        {"VALUE", "What may be claimed", Parameter::Kind::required},
        {"--topology HOST:PORT", "The service (default: the configured one)"}},
       {"claims classify routes toolbox"},
       classify},
  };
}

}  // namespace

Extension extension(std::vector<Claimable> claims) {
  Extension added{.commands = commands(claims)};
  const auto shared = std::make_shared<const Claims>(std::move(claims));
  added.configure = [shared](const Setting& file, Workers& workers, ServerOptions&) {
    read_topology(file);
    std::optional<CellOptions> options = read_cell(file, *shared);
    if (!options) return;
    file["cell"].blaming([&] { Cell{std::move(*options)}.add_to(workers); });
  };
  added.checks = [shared](Invocation& invocation) {
    std::optional<CellOptions> options = read_cell(invocation.settings(), *shared);
    return options ? checks(std::move(*options)) : std::vector<Finding>{};
  };
  added.panels = [](Invocation& invocation) -> std::vector<Panel> {
    const std::optional<CellOptions> options = read_cell(invocation.settings());
    if (!options) return {};
    const auto conflicts = [](postgres::Connection& database) {
      return conflict_rows(database, postgres::default_rows);
    };
    return {{"Cells", "Claim conflicts",
             postgres::panel_rows(options->database_url, claims_schema(), conflicts),
             no_conflicts}};
  };
  return added;
}

}  // namespace interlock::cells
