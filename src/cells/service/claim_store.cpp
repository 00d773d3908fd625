// The schema, and everything that only reads.

#include "cells/service/claim_store.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "postgres/schema.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::cells {
namespace {

using postgres::Bytes;

// A claim is leased while the lease that it names exists. So committing new claims deletes one row
// and rewrites none, and a lease lists its claims, which spares `claims` an index.
constexpr std::array steps{R"sql(
CREATE TABLE claims (
  bucket_type int NOT NULL,
  bucket_value text COLLATE "C" NOT NULL,
  cell_id bigint NOT NULL,
  subject_type int NOT NULL,
  subject_id bigint NOT NULL,
  source_type int NOT NULL,
  source_id bytea NOT NULL,
  user_data bytea,
  uuid uuid NOT NULL DEFAULT gen_random_uuid(),
  last_lease uuid,
  last_lease_destroys boolean NOT NULL DEFAULT false,
  created_at timestamptz NOT NULL DEFAULT now(),
  updated_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (bucket_value, bucket_type)
);
CREATE INDEX claims_by_source ON claims (cell_id, source_type, source_id);

CREATE TABLE claim_leases (
  uuid uuid PRIMARY KEY,
  cell_id bigint NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  inserted_values text[] NOT NULL,
  destroyed_values text[] NOT NULL
);
ALTER TABLE claim_leases ALTER inserted_values SET STORAGE EXTERNAL,
                         ALTER destroyed_values SET STORAGE EXTERNAL;

-- What a commit writes over claims that their cell has created again.
CREATE TABLE claim_replacements (
  lease uuid NOT NULL,
  bucket_type int NOT NULL,
  bucket_value text COLLATE "C" NOT NULL,
  subject_type int NOT NULL,
  subject_id bigint NOT NULL,
  source_type int NOT NULL,
  source_id bytea NOT NULL,
  user_data bytea,
  PRIMARY KEY (lease, bucket_value, bucket_type)
);

CREATE VIEW claim_records AS
SELECT c.bucket_type, c.bucket_value, c.cell_id, c.subject_type, c.subject_id, c.source_type,
       c.source_id, c.user_data, c.uuid, l.uuid AS lease_uuid,
       CASE WHEN l.uuid IS NULL THEN 1 WHEN c.last_lease_destroys THEN 3 ELSE 2 END AS status,
       c.created_at, c.updated_at
FROM claims c LEFT JOIN claim_leases l ON l.uuid = c.last_lease;
)sql"};

// Every statement goes by an index, and must do so before the tables have statistics too. An
// instance that freezes loses its session, and with it the locks that the others wait for.
constexpr const char* session =
    "SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; "
    "SET enable_mergejoin = off; SET jit = off; SET plan_cache_mode = force_generic_plan; "
    "SET default_transaction_isolation = 'read committed'; "
    "SET idle_in_transaction_session_timeout = '10s'";

constexpr std::size_t records_in_a_page = 1000;

constexpr std::string_view select_records =
    "SELECT bucket_type, bucket_value, subject_type, subject_id, source_type, source_id, "
    "user_data, uuid, cell_id, status, lease_uuid, date_part('epoch', created_at), "
    "date_part('epoch', updated_at) FROM claim_records";

ClaimRecord record_from(const postgres::Row& row) {
  const auto type = [&](int column) { return static_cast<int>(row.integer(column)); };
  return {.uuid = row.text(7),
          .claim = {{type(0), row.text(1)},
                    {type(2), row.integer(3)},
                    {type(4), row.bytes(5)},
                    row.is_null(6) ? std::nullopt : std::optional{row.bytes(6)}},
          .cell = row.integer(8),
          .status = static_cast<ClaimRecord::Status>(type(9)),
          .lease = row.is_null(10) ? std::nullopt : std::optional{row.text(10)},
          .created_at = from_epoch_seconds(row.number(11)),
          .updated_at = from_epoch_seconds(row.number(12))};
}

}  // namespace

Bucket normalised(Bucket bucket) {
  const auto require = [&](bool holds, std::string_view rule) {
    if (holds) return;
    throw Refusal{Refusal::Code::invalid, fmt::format("{} {}", describe(bucket), rule)};
  };
  require(bucket.type > 0, "needs a positive bucket type");
  require(!bucket.value.empty() && bucket.value.size() <= most_value_bytes,
          "must have from 1 to 1024 bytes");
  require(bucket.value.find('\0') == std::string::npos, "holds a NUL character");
  if (ignores_case(bucket.type)) bucket.value = lowercase(bucket.value);
  return bucket;
}

ClaimStore::ClaimStore(std::string database_url, SharedBuckets shared)
    : readers_{database_url, 8, session},
      writers_{std::move(database_url), 8, session},
      shared_{std::move(shared)} {}

void ClaimStore::install() const {
  postgres::install(*writers_.take(), {"topology", steps});
}

std::optional<ClaimRecord> ClaimStore::find(const Bucket& bucket) const {
  static const std::string sql =
      fmt::format("{} WHERE bucket_value = $1 AND bucket_type = $2", select_records);
  const postgres::Result rows =
      readers_.take()->prepared(sql, normalised(bucket).value, bucket.type);
  return rows.empty() ? std::nullopt : std::optional{record_from(rows[0])};
}

std::optional<std::int64_t> ClaimStore::owner(const Bucket& bucket) const {
  static const std::string sql =
      "SELECT cell_id FROM claims WHERE bucket_value = $1 AND bucket_type = $2";
  const auto database = readers_.take();
  const std::string value = normalised(bucket).value;
  postgres::Result rows = database->prepared(sql, value, bucket.type);
  // The claim was lowered by a cell's database, which knows more letters than ASCII's.
  if (rows.empty() && ignores_case(bucket.type) && !is_plain_ascii(value)) {
    rows = database->prepared(sql, database->query("SELECT lower($1::text)", value)[0].text(0),
                              bucket.type);
  }
  return rows.empty() ? std::nullopt : std::optional{rows[0].integer(0)};
}

RecordPage ClaimStore::records(std::int64_t cell, const RecordQuery& query) const {
  static const std::string sql = fmt::format(
      "{} WHERE cell_id = $1 AND source_type = $2 AND source_id > $3 AND source_id <= $4 AND "
      "(cardinality($5::int[]) = 0 OR bucket_type = ANY ($5)) ORDER BY source_id "
      "FETCH FIRST {} ROWS WITH TIES",
      select_records, records_in_a_page + 1);
  const std::string above_every_id(65, '\xff');
  RecordPage page;
  for (const postgres::Row row : writers_.take()->prepared(
           sql, cell, query.source_type, Bytes{query.after},
           Bytes{query.through.empty() ? above_every_id : query.through}, query.bucket_types)) {
    page.records.push_back(record_from(row));
  }
  page.truncated = page.records.size() > records_in_a_page;
  if (!page.truncated) return page;
  // The last source was read only to learn that there is more.
  const Source last = page.records.back().claim.source;
  if (page.records.front().claim.source != last) {
    while (page.records.back().claim.source == last) page.records.pop_back();
  }
  return page;
}

LeasePage ClaimStore::leases(std::int64_t cell, const std::optional<std::string>& page,
                             int limit) const {
  if (page && !uuid_key(*page)) {
    throw Refusal{Refusal::Code::invalid, "`next` did not come from this service"};
  }
  LeasePage result;
  for (const postgres::Row row : readers_.take()->query(
           "SELECT uuid, date_part('epoch', created_at) FROM claim_leases WHERE cell_id = $1 AND "
           "($2::uuid IS NULL OR uuid > $2) ORDER BY uuid LIMIT $3",
           cell, page, limit + 1)) {
    result.leases.push_back({row.text(0), from_epoch_seconds(row.number(1))});
  }
  if (std::ssize(result.leases) > limit) {
    result.leases.pop_back();
    result.next = result.leases.back().uuid;
  }
  return result;
}

ClaimStore::Backlog ClaimStore::open_leases() const {
  const postgres::Result rows = readers_.take()->query(
      "SELECT count(*), coalesce(date_part('epoch', now() - min(created_at)), 0) FROM "
      "claim_leases");
  return {rows[0].integer(0), from_seconds(rows[0].number(1))};
}

}  // namespace interlock::cells
