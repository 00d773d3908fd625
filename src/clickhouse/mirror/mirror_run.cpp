#include <fmt/format.h>

#include "clickhouse/mirror/installed_mirror.hpp"
#include "clickhouse/mirror/mirror.hpp"
#include "clickhouse/mirror/row_sender.hpp"
#include "clickhouse/mirror/source_lock.hpp"
#include "clickhouse/mirror/target_table.hpp"
#include "clickhouse/pause.hpp"
#include "clickhouse/sync/event_table.hpp"
#include "clickhouse/sync/sync_tables.hpp"

namespace interlock::clickhouse {
namespace {

/// A transaction commits only when its inserts have landed, so it takes several large pieces of
/// work, and reads each while the one before is converted and stored.
constexpr int most_pieces = 5;
constexpr std::int64_t rows_worth_overlapping = 20'000;

/// The run has to look at the tables again.
class SourceChanged : public Error {
 public:
  using Error::Error;
};

/// An aggregate of events that gives a condition on `source`. Without one, a merge join would read
/// the table from its first key for each batch.
std::string key_range(postgres::Connection& postgres, const SourceTable& source) {
  const SourceTable::Column& first = source.key().front();
  // Other types can be sorted differently in the events table, as by a collation.
  if (first.type.source.kind != SourceType::Kind::integer || first.type.is_array) return "'true'";
  return fmt::format("format('source.%s BETWEEN %L AND %L', {}, min(key_1), max(key_1))",
                     postgres.literal(first.sql));
}

/// A run over tables that stay as they were at its start.
class MirrorRun {
 public:
  /// In a transaction that holds the lock. Brings the ClickHouse table and the copies up to date
  /// with the source's catalog.
  MirrorRun(const Site& site, postgres::Connection& postgres, const std::string& name,
            const Observer& observer)
      : site_{site},
        options_{sync_named(site.options, name)},
        observer_{observer},
        is_balanced_{site.topology().is_balanced()},
        postgres_{postgres},
        mirror_{postgres, name, options_},
        destination_{mirror_.destination(site)} {
    missing_ = missing_columns(destination_, mirror_.source, mirror_.state.column_types);
    const std::string types = column_types(destination_, mirror_.source);
    // ClickHouse converts stored values to a new type without a word, even if they do not fit.
    const bool is_retyped = stored_types(types) != stored_types(mirror_.state.column_types);
    mirror_.state.column_types = types;
    mirror_.state.save(postgres);
    if (const auto warning = overcounting_warning(destination_)) note(observer, *warning);
    if (!missing_.empty() || is_retyped || mirror_.needs_whole_copy()) {
      note(observer, fmt::format("copying {} again, because it may have changed in ways that no "
                                 "trigger sees",
                                 mirror_.source.sql));
      mirror_.begin_whole_copy();
    } else {
      mirror_.copies.add(mirror_.relations);
    }
    if (mirror_.state.sweep_below) remove_foreign_versions();
  }

  /// Only after that transaction has committed, so that no crash leaves a column unfilled.
  void add_missing_columns() const {
    for (const SourceTable::Column& column : missing_) {
      add_column(destination_, column);
      note(observer_, fmt::format("added the column {}", column.sql));
    }
  }

  /// Returns false if it was stopped.
  bool send_all(SyncResult& total, const StopCheck& should_stop) {
    // Staying on one node takes a session, which runs one statement at a time.
    RowSender sender{postgres_, mirror_.state.sync, destination_, mirror_.source, !is_balanced_};
    const auto repeat = [&](const Choice& choose) {
      while (const std::optional<SyncResult> sent = step(sender, choose)) {
        total += *sent;
        if (should_stop(sent->records_inserted + sent->records_deleted + sent->records_rejected)) {
          return false;
        }
      }
      return true;
    };
    // A row that moved during a copy has only its event, so events go again before the sweep.
    for (std::optional<std::int64_t> due;; due = mirror_.state.sweep_below) {
      EventPass pass{postgres_, mirror_.capture.events_table(), 0, 1};
      if (!repeat([&](std::int64_t version) { return changed_rows(pass, version); })) return false;
      if (due) sweep(*due);
      if (!repeat([&](std::int64_t version) { return next_pages(version); })) return false;
      if (!mirror_.state.sweep_below) return true;
    }
  }

 private:
  /// Takes the next piece of work, and returns the query of its rows.
  using Choice = std::function<std::optional<std::string>(std::int64_t version)>;

  /// Somebody else's row with a version that is yet to come would hide the one that is copied.
  void remove_foreign_versions() {
    const Result least = destination_.client().select(destination_.query(fmt::format(
        "SELECT min({0}) FROM {1} WHERE {0} > {2} HAVING count() > 0 SETTINGS final = 0",
        version_column, destination_.table().name.sql(), mirror_.capture.next_version())));
    if (least.empty()) return;
    delete_rows(fmt::format("{} >= {}", version_column, least[0].text(0)));
    mirror_.begin_whole_copy();
  }

  void delete_rows(std::string_view condition) const {
    destination_.client().execute(
        {fmt::format("ALTER TABLE {} DELETE WHERE {}", destination_.table().name.sql(), condition),
         {},
         {{"mutations_sync", "2"}}});
  }

  std::optional<SyncResult> step(RowSender& sender, const Choice& choose) {
    SyncTransaction transaction{postgres_};
    mirror_.capture.lock();
    mirror_.state = unchanged_mirror().state;
    std::optional<SyncResult> sent;
    std::future<SyncResult> sending;
    for (int piece = 0; piece < most_pieces; ++piece) {
      std::optional<Spool> rows = take_piece(sender, choose);
      if (!rows) break;
      if (!sent) sent.emplace();
      if (sending.valid()) *sent += sending.get();
      const bool is_large = rows->size() >= rows_worth_overlapping;
      sending = sender.send(std::move(*rows));
      if (!is_large) break;
    }
    if (sent) *sent += sending.get();
    sender.wait();
    transaction.commit();
    return sent;
  }

  std::optional<Spool> take_piece(RowSender& sender, const Choice& choose) const {
    const std::scoped_lock turn{sender.postgres_mutex()};
    const std::optional<std::string> query = choose(mirror_.capture.next_version());
    return query ? std::optional{read(*query)} : std::nullopt;
  }

  InstalledMirror unchanged_mirror() const {
    InstalledMirror now{postgres_, mirror_.state.sync, options_};
    if (mirror_.is_same_as(now)) return now;
    throw SourceChanged{mirror_.source.sql + " keeps changing in ways that need a new copy"};
  }

  /// It gives the table's lock back, so that a slow ClickHouse never holds up a change
  /// of its schema, and the application behind that.
  Spool read(const std::string& query) const {
    std::optional<Spool> rows;
    read_locked(site_, postgres_, mirror_.source, observer_, [&] {
      postgres_.script("SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off");
      unchanged_mirror();
      rows.emplace(postgres_, query);
      // That lock does not keep a partition from being attached.
      unchanged_mirror();
    });
    return std::move(rows).value();
  }

  std::optional<std::string> changed_rows(EventPass& pass, std::int64_t version) {
    const std::optional<std::string> batch = pass.next_batch(options_.batch_size);
    if (!batch) return std::nullopt;
    const SourceTable& source = mirror_.source;
    // Both parts see the same events, and RETURNING would fetch each a second time.
    const postgres::Result taken = postgres_.query(fmt::format(
        "WITH taken AS (DELETE FROM {0}) SELECT count(*) FILTER (WHERE NOT is_key) > 0, {1}, {2} "
        "FROM (SELECT *, {3} AS is_key FROM (SELECT DISTINCT * FROM {0} ORDER BY {4}) AS events) "
        "AS keys",
        *batch, each_key(source, "quote_nullable(array_agg({0}) FILTER (WHERE is_key))"),
        key_range(postgres_, source), names_a_key(source), each_key(source)));
    if (taken[0].boolean(0)) mirror_.begin_whole_copy();
    std::vector<std::string> arrays;
    for (int place = 0; const SourceTable::Column& key : source.key()) {
      arrays.push_back(fmt::format("{}::{}[]", taken[0].view(++place),
                                   key.type.name == "varchar" ? "text" : key.type.sql));
    }
    const std::string is_gone = fmt::format("(source.{} IS NULL)::int", source.key().front().sql);
    return fmt::format("SELECT {} FROM unnest({}) AS keys ({}) LEFT JOIN {} AS source ON {} AND {}",
                       select_row(source, each_key(source, "keys.{0}"), version, is_gone),
                       fmt::join(arrays, ", "), each_key(source), source.sql,
                       each_key(source, "source.{1} = keys.{0}", " AND "),
                       taken[0].view(static_cast<int>(source.key_size) + 1));
  }

  std::optional<std::string> next_pages(std::int64_t version) const {
    const std::optional<Copies::Step> pages = mirror_.copies.take(options_.batch_size);
    if (!pages) return std::nullopt;
    const SourceTable& source = mirror_.source;
    return fmt::format("SELECT {} FROM ONLY {} AS source WHERE ctid > '({},0)' AND ctid < '({},0)'",
                       select_row(source, each_key(source, "source.{1}"), version, "0"),
                       pages->relation, pages->first_page, pages->end_page);
  }

  void sweep(std::int64_t below) {
    const std::string table = destination_.table().name.sql();
    // An insert goes on in ClickHouse when its sender dies, and may bring rows that are gone.
    Patience{observer_, site_.options.wait}.await_statements(
        site_.clickhouse(), site_.topology(),
        fmt::format("startsWith(query, {})", quote_string(fmt::format("INSERT INTO {} ", table))));
    const Client& client = destination_.client();
    const std::string is_stale = fmt::format("{} < {}", version_column, below);
    // A mutation is slow even with nothing to do, but another replica may have rows that this
    // lacks.
    if (is_replicated_engine(destination_.table().engine) ||
        !client
             .select(destination_.query(fmt::format(
                 "SELECT 1 FROM {} WHERE {} LIMIT 1 SETTINGS final = 0", table, is_stale)))
             .empty()) {
      delete_rows(is_stale);
    }
    SyncTransaction transaction{postgres_};
    mirror_.capture.lock();
    MirrorState state = unchanged_mirror().state;
    if (state.sweep_below == below) state.sweep_below.reset();
    state.save(postgres_);
    transaction.commit();
  }

  const Site& site_;
  const SyncOptions& options_;
  const Observer& observer_;
  bool is_balanced_;
  postgres::Connection& postgres_;
  InstalledMirror mirror_;
  Destination destination_;
  std::vector<SourceTable::Column> missing_;
};

}  // namespace

SyncResult run_mirror(const Site& site, const std::string& name, const StopCheck& should_stop,
                      const Observer& observer) {
  const auto postgres = site.postgres();
  SyncResult total;
  for (int attempts_left = 100;; --attempts_left) {
    SyncTransaction transaction{*postgres};
    Capture{*postgres, name}.lock();
    MirrorRun run{site, *postgres, name, observer};
    transaction.commit();
    run.add_missing_columns();
    try {
      total.reached_end_of_table = run.send_all(total, should_stop);
      return total;
    } catch (const SourceChanged&) {
      if (attempts_left == 0) throw;
      if (should_stop(0)) return total;
    }
  }
}

}  // namespace interlock::clickhouse
