#include "job/deduplication.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "job/canonical_json.hpp"
#include "job/fields.hpp"
#include "support/digest.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace interlock::job {
namespace {

constexpr std::array<std::string_view, 4> strategy_names{"none", "until_executing",
                                                         "until_executed", "reschedule_once"};

}  // namespace

DeduplicationKey DeduplicationKey::for_job(const Job& job, std::string_view compact_args) {
  const auto name_for = [&](std::string_view args) {
    return job.queue + ':' + sha256_hex((job.class_name + ':').append(args));
  };
  DeduplicationKey key{name_for(compact_args), job.jid, job.deduplication->strategy,
                       job.deduplication->ttl};
  if (is_plainly_canonical(compact_args)) return key;
  if (const std::string canonical = canonical_json(compact_args); canonical != compact_args) {
    key.unsorted_name = std::exchange(key.name, name_for(canonical));
  }
  return key;
}

std::optional<DeduplicationKey> DeduplicationKey::of(const Payload& payload) {
  const auto name = payload.string(field::dedup_key);
  if (!name) return std::nullopt;
  const Deduplication defaults;
  return DeduplicationKey{
      std::string{*name}, std::string{payload.jid()},
      deduplication_strategy(payload.string(field::dedup_strategy).value_or(""))
          .value_or(defaults.strategy),
      from_seconds(payload.number(field::dedup_ttl).value_or(to_seconds(defaults.ttl)))};
}

void DeduplicationKey::append_fields(std::string& payload) const {
  append_json_string(begin_field<field::dedup_key>(payload), name);
  append_json_string(begin_field<field::dedup_strategy>(payload), to_string(strategy));
  append_seconds(begin_field<field::dedup_ttl>(payload), ttl);
}

std::string_view to_string(Deduplication::Strategy strategy) {
  return strategy_names.at(static_cast<std::size_t>(strategy));
}

std::optional<Deduplication::Strategy> deduplication_strategy(std::string_view name) {
  const auto* found = std::ranges::find(strategy_names, name);
  if (found == strategy_names.end()) return std::nullopt;
  return static_cast<Deduplication::Strategy>(found - strategy_names.begin());
}

}  // namespace interlock::job
