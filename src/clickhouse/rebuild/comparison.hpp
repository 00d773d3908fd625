#pragma once

#include <string>
#include <vector>

#include <interlock/clickhouse_rebuilds.hpp>

#include "clickhouse/rebuild/layout.hpp"

namespace interlock::clickhouse::rebuild {

/// Rows with a layout's stored columns.
struct Rows {
  static Rows of_table(std::string table, std::string condition = "1") {
    return {std::move(table), std::move(condition), true};
  }
  static Rows of_query(const std::string& select) { return {'(' + select + ')', "1", false}; }

  std::string from;
  std::string condition;
  bool is_table = false;
};

/// How much of a total goes from the keys that lose some, whatever the others gain.
struct Shrinkage {
  double lost = 0;
  /// The sum of the keys' amounts before, without their signs.
  double whole = 0;
};

struct Comparison {
  bool is_same() const { return counts.added + counts.removed + counts.changed == 0; }
  bool may_lose_anything() const { return lost + counts.removed + unexplained > 0; }
  bool may_gain_anything() const { return gained + unexplained > 0 || counts.is_sampled; }

  TableDifferences counts;
  /// In rows: before, only after, and only before.
  std::int64_t rows = 0;
  std::int64_t gained = 0;
  std::int64_t lost = 0;
  /// One for each of the totals.
  std::vector<Shrinkage> shrinkages{};
  /// The keys that differ in a way that no total accounts for, so that anything may be lost.
  std::int64_t unexplained = 0;
  /// The columns of estimates, if those differ for a key whose other columns do not.
  std::vector<std::string> unjudged{};
  /// The hashes of a few keys that differ, those that were removed first.
  std::string example_keys{};
};

/// Compares two sets of rows by key, both as if they were fully merged and their TTL applied.
class Comparer {
 public:
  Comparer(const Client& client, const Layout& layout, Rows before, Rows after);

  /// In one statement, so rows may arrive meanwhile.
  Comparison compare_at_once() const { return by_key("1"); }
  /// For tables that do not change. It is quick for the keys whose rows are the same.
  Comparison compare(bool may_sample) const;
  /// A few of the rows that only one side has, each after that side's word.
  std::vector<std::string> examples(const Comparison& comparison, std::string_view before_word,
                                    std::string_view after_word) const;

 private:
  struct Bucket;
  std::vector<Bucket> digest() const;
  /// Those of the rows before, to within a percent.
  std::int64_t count_keys() const;
  Comparison by_key(const std::string& keys) const;
  /// Scales up the totals of the buckets that were compared by key, and adds those of the rest.
  void complete_totals(Comparison& found, const std::vector<Bucket>& all, double factor) const;

  const Client& client_;
  const Layout& layout_;
  Rows before_;
  Rows after_;
};

}  // namespace interlock::clickhouse::rebuild
