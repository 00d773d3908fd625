#include "server/recovery.hpp"

#include <algorithm>
#include <ranges>

#include "job/payload.hpp"
#include "server/trials.hpp"
#include "store/settle.hpp"

namespace interlock::server {
namespace {

/// Any job in flight may have caused a crash, which makes it a suspect in the end. Only one that
/// was on trial can go further, and it then takes the blame alone.
std::string with_crash_counted(std::string_view text, bool on_trial, bool another_on_trial) {
  const std::optional<job::Payload> payload = job::Payload::try_parse(text);
  if (!payload || another_on_trial) return std::string{text};
  const int crashes = payload->count("interrupted_count").value_or(0);
  if (crashes >= crashes_for_suspicion && !on_trial) return std::string{text};
  return job::Edit{*payload}.set_count("interrupted_count", crashes + 1).text();
}

/// The trial that Redis names may be long over.
bool is_in_flight(store::Store& store, std::string_view holder, store::JobPosition job) {
  const store::Batch batch = store::read_batch(store, holder, job.batch, "");
  return job.index < batch.payloads.size() && !store::Batch::is_settled(batch.payloads[job.index]);
}

}  // namespace

redis::Command recover_command(const store::Keyspace& keys, std::string_view holder,
                               const store::Batch& batch, bool crashed,
                               std::optional<store::JobPosition> trial) {
  std::vector<store::Fate> fates(batch.payloads.size());
  store::Settlement settlement{.batch = batch.number, .queue = batch.queue, .ends_batch = true};
  for (std::uint32_t index = 0; index < batch.payloads.size(); ++index) {
    std::string_view text = batch.payloads[index];
    if (store::Batch::is_settled(text)) continue;
    const bool on_trial = trial == store::JobPosition{batch.number, index};
    fates[index].place = store::Fate::Place::front;
    fates[index].payload =
        crashed ? with_crash_counted(text, on_trial, trial && !on_trial) : std::string{text};
    settlement.entries.push_back({index, &fates[index]});
  }
  return store::settle_command(keys, holder, store::Settler::recovery, {&settlement, 1});
}

std::int64_t recover(store::Store& store, std::string_view holder) {
  store::Holdings holdings = store::read_holdings(store, holder);
  if (holdings.trial && !is_in_flight(store, holder, *holdings.trial)) holdings.trial.reset();

  std::int64_t recovered = 0;
  // The latest batch goes back first, so that the earliest ends up at the front.
  for (const auto& [number, queue] : holdings.batches | std::views::reverse) {
    const store::Batch batch = store::read_batch(store, holder, number, queue);
    const redis::Reply moved = store.database.call(
        recover_command(store.keys, holder, batch, !holdings.orderly, holdings.trial));
    if (moved.is_nil()) return recovered;
    recovered += moved.integer;
  }
  store::remove_dead_holder(store, holder);
  return recovered;
}

}  // namespace interlock::server
