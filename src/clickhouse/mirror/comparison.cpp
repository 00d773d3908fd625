// PostgreSQL's rows come from one snapshot, in ClickHouse's order, and are compared range by range.
// A key is in flight if it has an event in that snapshot, or a version that the mirror has given
// out since. Every other key has to be the same on both sides, however busy the table is.

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include <fmt/format.h>

#include "clickhouse/mirror/installed_mirror.hpp"
#include "clickhouse/mirror/mirror.hpp"
#include "clickhouse/mirror/source_lock.hpp"
#include "clickhouse/mirror/target_table.hpp"
#include "clickhouse/sync/lines.hpp"
#include "clickhouse/sync/sync_tables.hpp"
#include "clickhouse/values/escapes.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse {
namespace {

using Values = std::vector<std::string>;

constexpr std::size_t most_examples = 10;
constexpr std::size_t most_range_bytes = std::size_t{16} << 20;

/// ClickHouse sorts strings by their bytes, and UUIDs by their second half first.
std::string in_clickhouse_order(const SourceTable::Column& column, std::size_t place) {
  std::string name = fmt::format("key_{}", place + 1);
  if (column.type.name == "uuid") return fmt::format("substr(uuid_send({0}), 9), {0}", name);
  if (column.type.name == "bytea" || column.fitting_type() != "String") return name;
  return fmt::format("convert_to(format('%s', {}), 'UTF8')", name);
}

class Comparison {
 public:
  /// `versions` needs a connection of its own.
  Comparison(const Destination& destination, const InstalledMirror& mirror, const Capture& versions,
             std::int64_t version)
      : destination_{destination},
        mirror_{mirror},
        key_size_{mirror.source.key_size},
        versions_{versions},
        version_{static_cast<std::uint64_t>(version)},
        last_version_{version_},
        format_{destination, row_columns(mirror.source)},
        key_format_{destination, deletion_columns(mirror.source)},
        order_{sorting_order(destination.table(), mirror.source)} {}

  /// Each row, and for each event a row that is marked as deleted.
  std::string query() const {
    const SourceTable& source = mirror_.source;
    std::vector<std::string> order;
    order.reserve(order_.size());
    for (const std::size_t place : order_) {
      order.push_back(in_clickhouse_order(source.columns[place], place));
    }
    std::string nulls;
    for (std::size_t count = source.others().size(); count > 0; --count) nulls += ", NULL";
    return fmt::format(
        "COPY (SELECT * FROM (SELECT {} FROM {} AS source UNION ALL SELECT {}, '0', 1{} FROM {} "
        "WHERE key_1 IS NOT NULL) AS both_kinds ({}{}) ORDER BY {}) TO STDOUT",
        select_row(source, each_key(source, "source.{1}"), 0, "0"), source.sql,
        each_key(source, "{0}::{2}"), nulls, mirror_.capture.events_table(), each_key(source),
        other_names(), fmt::join(order, ", "));
  }

  void add(std::string_view copied, std::size_t rows_in_a_range) {
    const std::string_view head = first_fields(copied, key_size_ + 2);
    const bool is_event = head.ends_with('1');
    const RowFormat& format = is_event ? key_format_ : format_;
    std::string line;
    if (const auto why = format.convert(is_event ? head : copied, line)) {
      if (is_event) return;
      // Its event, if it has one, still says that the key is in flight.
      if (key_format_.convert(head, line))
        return count(found_.missing, head, "is set aside: " + *why);
      line.pop_back();
      slot_for(key_format_.normalize_converted(line), rows_in_a_range).misfit = *why;
      return;
    }
    line.pop_back();
    const Values values = format.normalize_converted(line);
    Expected& expected = slot_for(values, rows_in_a_range);
    if (is_event) {
      expected.is_in_flight = true;
    } else {
      range_bytes_ += line.size();
      expected.line = std::move(line);
    }
  }

  const MirrorComparison& finish() {
    compare_range(std::nullopt);
    return found_;
  }

 private:
  struct Expected {
    /// TabSeparated, or else why the row does not fit.
    std::string line;
    std::string misfit;
    bool is_in_flight = false;
  };

  /// So that none of the source's columns is taken for a key.
  std::string other_names() const {
    std::string names;
    for (std::size_t at = key_size_; at < format_.names().size(); ++at) {
      names += fmt::format(", value_{}", at);
    }
    return names;
  }

  std::uint64_t version_of(const Values& values) const {
    return parse_number<std::uint64_t>(values[key_size_]).value_or(0);
  }

  /// Whether its version is one that the mirror has not given out.
  bool is_foreign(const Values& values) {
    if (version_of(values) > last_version_) last_version_ = versions_.last_version();
    return version_of(values) > last_version_;
  }

  std::string key_of(const Values& values) const {
    return fmt::format("{}", fmt::join(values.begin(), values.begin() + key_size_, "\t"));
  }

  Expected& slot_for(const Values& values, std::size_t rows_in_a_range) {
    std::string key = key_of(values);
    const bool is_full = range_.size() >= rows_in_a_range || range_bytes_ >= most_range_bytes;
    if (is_full && !range_.contains(key)) compare_range(last_key_);
    last_key_.assign(values.begin(), values.begin() + key_size_);
    return range_[std::move(key)];
  }

  std::string literal(std::size_t place, std::string_view value) const {
    const ColumnType& type = format_.fields()[place].type();
    if (type.kind != ColumnType::Kind::date_time) {
      return fmt::format("CAST('{}', {})", value, quote_string(type.text));
    }
    return fmt::format("toDateTime64('{}', {}, 'UTC')", value.substr(0, value.find('+')),
                       type.scale);
  }

  /// Spelled out, because ClickHouse uses no index to compare tuples.
  std::string is_after(const Values& key) const {
    std::string condition = "0";
    for (const std::size_t place : std::views::reverse(order_)) {
      condition =
          fmt::format("({0} > {1} OR ({0} = {1} AND {2}))", quote_name(format_.names()[place]),
                      literal(place, key[place]), condition);
    }
    return condition;
  }

  void read(const RowFormat& format, std::string_view rest, const LineHandler& each_line) const {
    LineSplitter lines{each_line};
    Query query = destination_.query(fmt::format("SELECT {} FROM {} {} FORMAT TabSeparated",
                                                 format.column_list(),
                                                 destination_.table().name.sql(), rest));
    query.settings.insert({{"select_sequential_consistency", "1"}, {"final", "0"}});
    destination_.client().stream(std::move(query), [&](auto piece) { lines.add(piece); });
  }

  void compare_range(const std::optional<Values>& end) {
    const std::string within =
        fmt::format("{} AND NOT {}", begin_ ? is_after(*begin_) : "1", end ? is_after(*end) : "0");
    read(format_, "FINAL WHERE " + within, [&](std::string_view line) { compare(line); });
    if (!range_.empty()) {
      read(key_format_, fmt::format("WHERE {} AND {} > {}", within, version_column, version_),
           [&](std::string_view line) {
             const Values newer = key_format_.normalize_printed(line);
             if (!is_foreign(newer)) found_.in_flight += range_.erase(key_of(newer));
           });
    }
    for (const auto& [key, expected] : range_) {
      if (expected.is_in_flight) {
        ++found_.in_flight;
      } else {
        count(found_.missing, key,
              expected.misfit.empty() ? "is missing" : "is set aside: " + expected.misfit);
      }
    }
    range_.clear();
    range_bytes_ = 0;
    begin_ = end;
  }

  void compare(std::string_view line) {
    const Values actual = format_.normalize_printed(line);
    const std::string key = key_of(actual);
    const auto entry = range_.extract(key);
    if (is_foreign(actual)) {
      return count(entry ? found_.different : found_.unexpected, key,
                   fmt::format("has a {} that the mirror did not give it", version_column));
    }
    const std::optional<std::string> difference =
        !entry ? "is not in PostgreSQL"
        : entry.mapped().line.empty()
            ? "does not fit: " + entry.mapped().misfit
            : difference_of(format_.normalize_converted(entry.mapped().line), actual);
    const bool is_newer = version_of(actual) > version_;
    if (!difference) {
      ++found_.rows;
    } else if (is_newer || (entry && entry.mapped().is_in_flight)) {
      ++found_.in_flight;
    } else {
      count(entry ? found_.different : found_.unexpected, key, *difference);
    }
  }

  std::optional<std::string> difference_of(const Values& expected, const Values& actual) const {
    for (std::size_t at = key_size_ + 2; at < expected.size(); ++at) {
      if (expected[at] == actual[at]) continue;
      return fmt::format("has {} = {} in PostgreSQL, and {} in ClickHouse", format_.names()[at],
                         show_field(expected[at]), show_field(actual[at]));
    }
    return std::nullopt;
  }

  void count(std::int64_t& counter, std::string_view key, std::string_view what) {
    ++counter;
    if (found_.examples.size() >= most_examples) {
      // The examples show whether there is any other kind of difference.
      if (what.starts_with("is set aside") || !are_all_set_aside(found_)) return;
      found_.examples.pop_back();
    }
    std::string fields{first_fields(key, key_size_)};
    std::ranges::replace(fields, '\t', ',');
    found_.examples.push_back(fmt::format("the row ({}) {}", show_field(fields), what));
  }

  const Destination& destination_;
  const InstalledMirror& mirror_;
  std::size_t key_size_;
  const Capture& versions_;
  std::uint64_t version_;
  std::uint64_t last_version_;
  RowFormat format_;
  RowFormat key_format_;
  std::vector<std::size_t> order_;
  std::unordered_map<std::string, Expected> range_;
  std::size_t range_bytes_ = 0;
  /// The range is after the first of these, and so far reaches the second.
  std::optional<Values> begin_;
  Values last_key_;
  MirrorComparison found_;
};

/// Throws Error if rows may be missing or left over for a reason that no event shows.
void require_settled(const InstalledMirror& mirror, const InstalledMirror& later) {
  const bool has_keyless_event =
      !later.postgres
           .query(fmt::format("SELECT FROM {} WHERE NOT {} LIMIT 1", later.capture.events_table(),
                              names_a_key(later.source)))
           .empty();
  if (mirror.is_same_as(later) && !later.needs_whole_copy() && !later.state.sweep_below &&
      !later.copies.rows_left(later.relations, false) && !has_keyless_event) {
    return;
  }
  throw Error{fmt::format("{} has changed so that it has to be copied; verify it again",
                          mirror.source.sql)};
}

}  // namespace

bool are_all_set_aside(const MirrorComparison& found) {
  return std::ranges::all_of(found.examples, [](const std::string& example) {
    return example.find(") is set aside: ") != std::string::npos;
  });
}

MirrorComparison compare_mirror(const Site& site, const std::string& name,
                                const Observer& observer) {
  const SyncOptions& options = sync_named(site.options, name);
  const auto postgres = site.postgres();
  const InstalledMirror mirror{*postgres, name, options};
  const Destination destination = mirror.destination(site);
  // Not from the pool, where two comparisons could each wait for the other's.
  postgres::Connection second{site.options.database_url};
  const Capture versions{second, name};
  SyncTransaction between_batches{*postgres};
  mirror.capture.lock();
  Comparison comparison{destination, mirror, versions, mirror.capture.next_version()};
  between_batches.commit();

  SyncTransaction snapshot{*postgres, "ISOLATION LEVEL REPEATABLE READ, READ ONLY"};
  postgres->script("SET LOCAL statement_timeout = 0");
  read_locked(site, *postgres, mirror.source, observer, [&] {
    require_settled(mirror, {*postgres, name, options});
    const std::int64_t total = mirror.copies.rows_left(mirror.relations, true).value_or(0);
    postgres->begin_copy_out(comparison.query());
    for (std::int64_t done = 0; const auto line = postgres->next_copied(); ++done) {
      if (observer.stop.stop_requested()) throw Interrupted{"the comparison was stopped"};
      if (observer.progress && done % 10'000 == 0) observer.progress(done, std::max(done, total));
      comparison.add(line->substr(0, line->size() - 1), options.batch_size);
    }
  });
  MirrorComparison found = comparison.finish();
  snapshot.commit();
  if (!found.matches()) require_settled(mirror, {*postgres, name, options});
  return found;
}

}  // namespace interlock::clickhouse
