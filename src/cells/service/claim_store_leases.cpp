// Begin, commit and roll back. A Begin locks its values in one order before it reads them, and
// touches no leased claim; the other two touch only their own lease's. So nothing can deadlock.

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "cells/service/claim_store.hpp"
#include "cells/value_locks.hpp"
#include "support/random.hpp"

namespace interlock::cells {
namespace {

using Code = Refusal::Code;
using postgres::Bytes;

constexpr std::size_t most_changes = 10'000;
constexpr std::size_t most_source_bytes = 64;
constexpr std::size_t most_user_data_bytes = 4096;
/// Advisory locks share a table of a few thousand entries with every other lock of the server.
constexpr ValueLocks value_locks{"interlock_topology", 256};

struct Existing {
  std::int64_t cell;
  bool leased;
  Source source;
};

/// Claims as the arrays that `unnest` turns back into rows.
struct Columns {
  static constexpr std::string_view names =
      "bucket_type, bucket_value, subject_type, subject_id, source_type, source_id, user_data";
  /// For the select list. After FROM, each array would first be copied into a table.
  static constexpr std::string_view rows =
      "unnest($2::int[]), unnest($3::text[]), unnest($4::int[]), unnest($5::bigint[]), "
      "unnest($6::int[]), unnest($7::bytea[]), unnest($8::bytea[])";

  void add(const Claim& claim) {
    bucket_types.push_back(claim.bucket.type);
    values.push_back(claim.bucket.value);
    subject_types.push_back(claim.subject.type);
    subject_ids.push_back(claim.subject.id);
    source_types.push_back(claim.source.type);
    source_ids.push_back({claim.source.id});
    user_data.push_back(claim.user_data ? std::optional{Bytes{*claim.user_data}} : std::nullopt);
  }

  /// `sql` has the lease in $1, and reads `rows`.
  template <class... More>
  void insert(postgres::Connection& database, const std::string& sql, const std::string& lease,
              const More&... more) const {
    if (values.empty()) return;
    database.prepared(sql, lease, bucket_types, values, subject_types, subject_ids, source_types,
                      source_ids, user_data, more...);
  }

  /// Puts the existing claims of these buckets under the lease.
  void mark(postgres::Connection& database, const std::string& lease, bool destroys) const {
    if (values.empty()) return;
    database.prepared(
        "UPDATE claims SET last_lease = $1, last_lease_destroys = $2, updated_at = now() "
        "FROM unnest($3::int[], $4::text[]) AS b (type, value) "
        "WHERE bucket_value = b.value AND bucket_type = b.type",
        lease, destroys, bucket_types, values);
  }

  std::vector<int> bucket_types, subject_types, source_types;
  std::vector<std::string_view> values;
  std::vector<std::int64_t> subject_ids;
  std::vector<Bytes> source_ids;
  std::vector<std::optional<Bytes>> user_data;
};

void check(Claim& claim, bool is_create) {
  claim.bucket = normalised(std::move(claim.bucket));
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw Refusal{Code::invalid, fmt::format("{} {}", describe(claim.bucket), rule)};
  };
  require(claim.source.id.size() <= most_source_bytes, "has a source id of over 64 bytes");
  require(!is_create || !claim.user_data || claim.user_data->size() <= most_user_data_bytes,
          "has over 4096 bytes of user data");
}

/// Returns their values.
std::vector<std::string_view> check(Changes& changes) {
  if (changes.size() > most_changes) {
    throw Refusal{Code::invalid, fmt::format("an update can have {} changes, not {}", most_changes,
                                             changes.size())};
  }
  std::vector<std::pair<std::string_view, int>> buckets;
  for (std::vector<Claim>* claims : {&changes.creates, &changes.destroys}) {
    for (Claim& claim : *claims) {
      check(claim, claims == &changes.creates);
      buckets.emplace_back(claim.bucket.value, claim.bucket.type);
    }
  }
  std::ranges::sort(buckets);
  if (const auto twice = std::ranges::adjacent_find(buckets); twice != buckets.end()) {
    throw Refusal{Code::invalid,
                  describe({twice->second, std::string{twice->first}}) + " is in the update twice"};
  }
  std::vector<std::string_view> values(buckets.size());
  std::ranges::transform(buckets, values.begin(), [](const auto& each) { return each.first; });
  return values;
}

/// Decides what one Begin writes, from the claims that have its values in any bucket.
class Plan {
 public:
  Plan(std::int64_t cell, const SharedBuckets& shared) : cell_{cell}, shared_{shared} {}

  void learn(const postgres::Row& row) {
    existing_.emplace(
        Bucket{static_cast<int>(row.integer(0)), row.text(1)},
        Existing{row.integer(2), row.boolean(3), {static_cast<int>(row.integer(4)), row.bytes(5)}});
  }

  void create(const Claim& claim) {
    for (const std::vector<int>& types : shared_) {
      if (std::ranges::find(types, claim.bucket.type) == types.end()) continue;
      for (const int type : types) refuse_foreign({type, claim.bucket.value}, Code::taken);
    }
    const Existing* own = refuse_foreign(claim.bucket, Code::taken);
    refuse_leased(own, claim.bucket, Code::taken);
    (own != nullptr ? replaced : inserted).add(claim);
  }

  void destroy(const Claim& claim) {
    const Existing* own = refuse_foreign(claim.bucket, Code::denied);
    refuse_leased(own, claim.bucket, Code::leased);
    // With another source, the value has been claimed again since, and this destroy is late.
    if (own != nullptr && (claim.source == own->source || claim.source == Source{})) {
      destroyed.add(claim);
    }
  }

  Columns inserted, replaced, destroyed;

 private:
  /// Returns this cell's claim, or null.
  const Existing* refuse_foreign(const Bucket& bucket, Code code) const {
    const auto found = existing_.find(bucket);
    if (found == existing_.end()) return nullptr;
    if (found->second.cell == cell_) return &found->second;
    throw Refusal{code,
                  fmt::format("{} is taken by cell {}", describe(bucket), found->second.cell)};
  }

  static void refuse_leased(const Existing* own, const Bucket& bucket, Code code) {
    if (own != nullptr && own->leased) throw Refusal{code, describe(bucket) + " is under a lease"};
  }

  std::int64_t cell_;
  const SharedBuckets& shared_;
  std::map<Bucket, Existing> existing_;
};

/// Of version 4.
std::string random_uuid() {
  std::string hex = random_hex(16);
  hex[12] = '4';
  hex[16] = '8';
  return key_text({0, *uuid_key(hex)});
}

/// Deletes the lease, and the claims under it whose values `doomed` lists.
std::string ending(std::string_view doomed, bool destroys, std::string_view more) {
  return fmt::format(
      "WITH lease AS (DELETE FROM claim_leases WHERE uuid = $1 AND cell_id = $2 RETURNING {0}), "
      "replacements AS (DELETE FROM claim_replacements WHERE lease = $1 AND EXISTS (TABLE lease) "
      "RETURNING *), doomed AS (DELETE FROM claims c WHERE bucket_value = ANY ((SELECT {0} FROM "
      "lease)::text[]) AND last_lease = $1 AND last_lease_destroys = {1} AND NOT EXISTS (SELECT "
      "FROM "
      "claim_replacements r WHERE (r.lease, r.bucket_value, r.bucket_type) = ($1, c.bucket_value, "
      "c.bucket_type))){2} SELECT cell_id FROM claim_leases WHERE uuid = $1",
      doomed, destroys, more);
}

}  // namespace

std::string ClaimStore::begin(std::int64_t cell, Changes changes) const {
  static const std::string insert_claims =
      fmt::format("INSERT INTO claims (last_lease, cell_id, {}) SELECT $1, $9, {}", Columns::names,
                  Columns::rows);
  static const std::string insert_replacements = fmt::format(
      "INSERT INTO claim_replacements (lease, {}) SELECT $1, {}", Columns::names, Columns::rows);
  const std::vector<std::string_view> values = check(changes);
  std::string lease = random_uuid();

  const auto database = writers_.take();
  postgres::Transaction transaction{*database};
  value_locks.take(*database, values);
  Plan plan{cell, shared_};
  for (const postgres::Row row : database->prepared(
           "SELECT bucket_type, bucket_value, cell_id, status <> 1, source_type, source_id "
           "FROM claim_records WHERE bucket_value = ANY ($1::text[])",
           values)) {
    plan.learn(row);
  }
  for (const Claim& claim : changes.creates) plan.create(claim);
  for (const Claim& claim : changes.destroys) plan.destroy(claim);

  database->prepared(
      "INSERT INTO claim_leases (uuid, cell_id, inserted_values, destroyed_values) "
      "VALUES ($1, $2, $3, $4)",
      lease, cell, plan.inserted.values, plan.destroyed.values);
  plan.inserted.insert(*database, insert_claims, lease, cell);
  plan.replaced.insert(*database, insert_replacements, lease);
  plan.replaced.mark(*database, lease, false);
  plan.destroyed.mark(*database, lease, true);
  transaction.commit();
  return lease;
}

void ClaimStore::commit(std::int64_t cell, const std::string& lease) const {
  static const std::string sql = ending(
      "destroyed_values", true,
      ", replaced AS (UPDATE claims c SET (subject_type, subject_id, source_type, source_id, "
      "user_data, updated_at) = (r.subject_type, r.subject_id, r.source_type, r.source_id, "
      "r.user_data, now()) FROM replacements r "
      "WHERE c.bucket_value = r.bucket_value AND c.bucket_type = r.bucket_type)");
  end_lease(cell, lease, sql);
}

void ClaimStore::roll_back(std::int64_t cell, const std::string& lease) const {
  static const std::string sql = ending("inserted_values", false, "");
  end_lease(cell, lease, sql);
}

void ClaimStore::end_lease(std::int64_t cell, const std::string& lease,
                           const std::string& sql) const {
  const std::optional<std::string> key = uuid_key(lease);
  if (!key) throw Refusal{Code::invalid, "the lease is not a UUID"};
  const postgres::Result holder = writers_.take()->prepared(sql, key_text({0, *key}), cell);
  if (!holder.empty() && holder[0].integer(0) != cell) {
    throw Refusal{Code::denied, fmt::format("the lease belongs to cell {}", holder[0].view(0))};
  }
}

}  // namespace interlock::cells
