#include "cells/settings.hpp"

#include <limits>

#include "support/spelling.hpp"

namespace interlock::cells {
namespace {

constexpr std::int64_t most_id = std::numeric_limits<std::int64_t>::max();

void read_text(const Setting& setting, std::string& text) {
  if (setting) text = setting.text();
}

std::optional<Tls> read_tls(const Setting& tls) {
  if (!tls) return std::nullopt;
  return Tls{tls.required("certificate").text(), tls.required("key").text(),
             tls.required("ca").text()};
}

Claimable read_claim(const Setting& entry) {
  Claimable claim{.model = entry.required("table").text(),
                  .table = entry.required("table").text(),
                  .column = entry.required("column").text(),
                  .bucket = entry.required("bucket").parsed(parse_bucket_type),
                  .source = entry.required("source").parsed(parse_source_type)};
  read_text(entry["model"], claim.model);
  read_text(entry["condition"], claim.condition);
  read_text(entry["primary_key"], claim.primary_key);
  if (const Setting subject = entry["subject"]) {
    claim.subject_type = subject.required("type").parsed(parse_subject_type);
    claim.subject_id = subject.required("id").text();
  }
  if (const Setting value = entry["ignore_case"]) claim.ignore_case = value.boolean();
  if (const Setting value = entry["key"]) {
    claim.key = value.parsed([](std::string_view word) {
      return static_cast<Claimable::Key>(choose(word, {"integer", "uuid"}));
    });
  }
  return claim;
}

KnownCell read_known_cell(const Setting& entry) {
  KnownCell cell{entry.required("id").integer(1, most_id), entry.required("address").text()};
  read_text(entry["session_prefix"], cell.session_prefix);
  read_text(entry["identity"], cell.identity);
  for (const Setting& range : entry["sequence_ranges"].elements()) {
    const std::int64_t least = range.required("minval").integer(0, most_id);
    cell.sequence_ranges.emplace_back(least, range.required("maxval").integer(least, most_id));
  }
  return cell;
}

SharedBuckets read_shared_buckets(const Setting& sets) {
  SharedBuckets shared;
  for (const Setting& set : sets.elements()) {
    if (!set.is_list()) set.refuse("expected a list of buckets, as in [[routes, redirect_routes]]");
    std::vector<int>& types = shared.emplace_back();
    for (const Setting& type : set.elements()) types.push_back(type.parsed(parse_bucket_type));
  }
  return shared;
}

}  // namespace

ServiceOptions read_topology(const Setting& file) {
  const Setting section = file["topology"];
  ServiceOptions options{postgres::database_url(file).value_or(""), {}};
  read_text(section["database_url"], options.database_url);
  for (const Setting& entry : section["cells"].elements()) {
    options.cells.push_back(read_known_cell(entry));
  }
  if (const Setting listen = section["listen"]) {
    const auto address = listen.parsed(ListenAddress::parse);
    if (!address) listen.refuse("expected HOST:PORT");
    options.listen = *address;
  }
  if (const Setting value = section["metrics"])
    options.metrics = value.parsed(ListenAddress::parse);
  if (const Setting sets = section["shared_buckets"]; sets || sets.is_list()) {
    options.shared_buckets = read_shared_buckets(sets);
  }
  options.tls = read_tls(section["tls"]);
  return options;
}

std::optional<CellOptions> read_cell(const Setting& file, std::vector<Claimable> claims) {
  const Setting section = file["cell"];
  if (!section) return std::nullopt;
  CellOptions options{.id = section.required("id").integer(1, most_id),
                      .topology = section.required("topology").text(),
                      .tls = read_tls(section["tls"]),
                      .database_url = postgres::database_url(file).value_or(""),
                      .claims = std::move(claims)};
  for (const Setting& entry : section["claims"].elements())
    options.claims.push_back(read_claim(entry));
  if (const Setting value = section["enabled"]) options.enabled = value.boolean();
  if (const Setting value = section["timeout"]) options.timeout = value.duration();
  if (const Setting value = section["lease_timeout"]) options.lease_timeout = value.duration();
  read_text(section["queue"], options.queue);
  if (const Setting value = section["reconcile"]) {
    if (!value.is_boolean()) {
      options.reconcile = value.text();
    } else if (!value.boolean()) {
      options.reconcile.reset();
    }
  }
  return options;
}

}  // namespace interlock::cells
