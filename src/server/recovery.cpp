#include "server/recovery.hpp"

#include <algorithm>
#include <ranges>

#include "job/payload.hpp"
#include "server/trials.hpp"
#include "store/settle.hpp"

namespace interlock::server {
namespace {

std::string with_blame(std::string_view text, Blame::Kind kind, bool is_suspect) {
  const bool is_blamed =
      kind == Blame::Kind::everybody || (kind == Blame::Kind::suspect && is_suspect);
  const std::optional<job::Payload> payload =
      is_blamed ? job::Payload::try_parse(text) : std::nullopt;
  if (!payload) return std::string{text};
  job::Edit edit{*payload};
  const int crashes = payload->count("interrupted_count").value_or(0);
  if (crashes < crashes_for_suspicion || kind == Blame::Kind::suspect) {
    edit.set_count("interrupted_count", crashes + 1);
  } else if (is_suspect) {
    edit.set_json(alone_to_the_end_field, "true");
  }
  return edit.text();
}

Blame assign_blame(const store::Partition& partition, std::string_view holder,
                   const store::Holdings& holdings) {
  if (holdings.orderly) return {Blame::Kind::nobody};
  if (!holdings.trial) return {};
  const auto& [suspect, shared] = *holdings.trial;
  const std::vector<std::uint32_t> unsettled =
      store::unsettled_indexes(partition, holder, suspect.batch);
  if (!std::ranges::binary_search(unsettled, suspect.index)) return {};
  // A shard cannot tell what was running from other shards.
  const bool had_company =
      shared && (partition.keys.is_shard() || holdings.batches.size() > 1 || unsettled.size() > 1);
  return {had_company ? Blame::Kind::everybody : Blame::Kind::suspect, suspect};
}

}  // namespace

redis::Command recover_command(const store::Keyspace& keys, std::string_view holder,
                               std::int64_t batch, std::string_view queue,
                               const store::BatchPage& page, const Blame& blame) {
  std::vector<store::Fate> fates(page.payloads.size());
  store::Settlement settlement{.batch = batch, .queue = queue, .ends_batch = page.first_index == 0};
  for (std::uint32_t offset = 0; offset < page.payloads.size(); ++offset) {
    const std::string& text = page.payloads[offset];
    if (store::Batch::is_settled(text)) continue;
    const store::JobPosition position{batch, page.first_index + offset};
    fates[offset] = {.place = store::Fate::Place::front,
                     .payload = with_blame(text, blame.kind, blame.suspect == position)};
    settlement.entries.push_back({position.index, &fates[offset]});
  }
  return store::settle_command(keys, holder, store::recovery_request, {&settlement, 1});
}

std::int64_t recover(const store::Partition& partition, std::string_view holder) {
  const store::Holdings holdings = store::read_holdings(partition, holder);
  const Blame blame = assign_blame(partition, holder, holdings);

  // The latest batch goes back first, so that the earliest ends up at the front. A suspect's goes
  // before all, or another server could find it left alone and take it for guilty.
  std::vector<std::int64_t> numbers;
  for (const auto& [number, queue] : holdings.batches | std::views::reverse)
    numbers.push_back(number);
  if (blame.suspect && blame.kind == Blame::Kind::everybody) {
    std::ranges::stable_partition(numbers,
                                  [&](auto number) { return number == blame.suspect->batch; });
  }
  std::int64_t recovered = 0;
  for (const std::int64_t number : numbers) {
    for (std::size_t skipped = 0;;) {
      const store::BatchPage page = store::read_batch_page(partition, holder, number, skipped);
      const redis::Reply reply = partition.database.call(recover_command(
          partition.keys, holder, number, holdings.batches.at(number), page, blame));
      if (reply.is_nil()) return recovered;
      recovered += store::Settled::from(reply).moved;
      if (page.first_index == 0) break;
      skipped += page.payloads.size();
    }
  }
  store::remove_dead_holder(partition, holder);
  return recovered;
}

}  // namespace interlock::server
