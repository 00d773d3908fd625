// A rebuild's lease, its pauses, and how it notices writers that ignore them.

#include <fmt/format.h>

#include "clickhouse/rebuild/rebuilder.hpp"
#include "clickhouse/sync/sync.hpp"

namespace interlock::clickhouse {
namespace {

/// It waits for as long as a dead run's lease can last.
LeaseGuard take_view(const Site& site, const std::string& view, const Observer& observer) {
  const Patience patience{observer, site.options.lease_ttl + std::chrono::milliseconds{100}};
  try {
    return patience.await_lease(site, "click_house:rebuild:" + view, "another run");
  } catch (const Busy&) {
    throw ViewBusy{fmt::format("another process is rebuilding or verifying {}", view)};
  }
}

/// Changes with every insert that reaches the table, and with no merge.
std::string mark(const Client& client, const TableName& table) {
  return client
      .select({"SELECT toString(arraySort(groupArray((partition_id, last)))) FROM (SELECT "
               "partition_id, max(max_block_number) AS last FROM system.parts WHERE database = "
               "{database:String} AND table = {table:String} AND active GROUP BY partition_id)",
               {{"database", table.database}, {"table", table.name}}})[0]
      .text(0);
}

}  // namespace

Rebuilder::Rebuilder(Site& site, std::string view, const Observer& observer, Duration wait)
    : site_{site},
      name_{std::move(view)},
      observer_{observer},
      wait_{wait},
      scratch_{site.clickhouse().select({"SELECT currentDatabase()"})[0].text(0), name_},
      query_id_prefix_{fmt::format("{}{}-", rebuild_prefix, scratch_.tag())},
      tenure_{site, take_view(site, name_, observer), query_id_prefix_, observer.stop},
      state_{RebuildState::load(site.redis, name_)} {
  if (const auto found = site.options.views.find(name_); found != site.options.views.end()) {
    options_ = found->second;
  }
  // What a dead run was filling is of no use, but what it did in a pause has to be over.
  const std::string fillings = fmt::format("query_kind = 'Insert' AND startsWith(query_id, {})",
                                           quote_string(query_id_prefix_));
  if (!client().select({"SELECT 1 FROM system.processes WHERE " + fillings}).empty()) {
    client().execute({fmt::format("KILL QUERY WHERE {} ASYNC", fillings)});
  }
  Patience{observer, wait}.await_statements(
      client(), fmt::format("(startsWith(query_id, {}) OR startsWith(query_id, {})) AND "
                            "query_id != queryID()",
                            quote_string(query_id_prefix_), quote_string(pause_prefix)));
}

bool Rebuilder::undisturbed(const View& view, const Section& section,
                            const std::function<void(const Client&)>& commit) {
  const std::string inserts = view.inserts_into_source(client());
  const Patience patience{observer_, wait_};
  const Pause pause{site_, tenure_, patience, observer_.stop};
  if (const std::optional<std::string> migration = site_.half_applied()) {
    throw Error{
        fmt::format("{} has to wait, because the migration {} is half applied", name_, *migration)};
  }
  // New tables do not know the tokens of open batches, so a later resend would count twice.
  settle_syncs(site_, pause.client());
  if (view.read_fingerprint(pause.client()) != view.fingerprint) return false;

  const std::string before = mark(pause.client(), view.source.name);
  section(pause.client(), [&] { patience.await_statements(pause.client(), inserts); });
  const bool is_undisturbed = mark(pause.client(), view.source.name) == before;
  pause.check();
  if (is_undisturbed) commit(pause.client());
  longest_pause_ = std::max(longest_pause_, pause.length());
  return is_undisturbed;
}

void Rebuilder::give_up(const std::string& source) const {
  throw Error{fmt::format(
      "gave up on {} after {} attempts, because inserts kept reaching {} during the pause. Make "
      "their senders workers with writes_to_clickhouse, or hold them back, and run this again{}",
      name_, most_attempts, source,
      state_.attempts.empty() ? "" : "; until then the target may be off by some of those rows")};
}

void Rebuilder::save() {
  tenure_.check();
  state_.save(site_.redis, name_);
}

}  // namespace interlock::clickhouse
