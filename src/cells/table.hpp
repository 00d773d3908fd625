#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cells/cell_state.hpp"

namespace interlock::cells {

/// Reads the claims that a table's rows should have.
class Table {
 public:
  Table(postgres::Connection& database, const Claimable& claimable);

  std::vector<Claim> with_ids(const std::vector<postgres::Parameter>& ids,
                              bool for_update = false) const;
  std::vector<Claim> with_values(const std::vector<std::string_view>& values) const;
  /// Whether an index serves `with_values`. Call it outside a transaction.
  bool has_index() const;

  struct Page {
    std::vector<Claim> claims;
    /// The source id up to which `claims` is complete. Empty means to the end.
    std::string through;
  };
  /// The claims after a source id, in the order of the ids' bytes, which is the service's.
  Page after(const std::string& source_id, std::size_t most) const;

  // Pieces of SQL. The expressions call the row `alias`, so they also work on a CTE of that name.
  const std::string name;
  const std::string alias;
  const std::string key;
  const std::string value;
  const std::string subject;
  /// Whether the row has a claim.
  const std::string claims;

 private:
  std::string has_value_among() const;
  std::vector<Claim> select(std::string_view condition, const postgres::Parameter& parameter,
                            std::string_view ending = "") const;

  postgres::Connection& database_;
  const Claimable& claimable_;
};

/// Throws Error if `id` is not a key of the declared kind.
Source source_of(const Claimable& claimable, std::string_view id);

/// For each of the buckets that some row holds, those rows' claims, lowest source first.
std::map<Bucket, std::vector<Claim>> holders_of(const CellState& cell,
                                                postgres::Connection& database,
                                                const std::vector<const Bucket*>& buckets);

}  // namespace interlock::cells
