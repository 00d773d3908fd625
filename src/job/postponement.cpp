#include "job/postponement.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <system_error>

#include "job/fields.hpp"
#include "support/descriptors.hpp"

namespace interlock::job {
namespace {

constexpr std::array<std::string_view, 5> reason_names{"unknown_class", "shortage", "redis", "log",
                                                       "quarantine"};

}  // namespace

std::optional<Postponement> Postponement::of(const Payload& payload) {
  const auto* reason = std::ranges::find(reason_names, payload.string(field::postponed_for));
  const std::optional<Time> since = payload.time(field::postponed_since);
  if (reason == reason_names.end() || !since) return std::nullopt;
  return Postponement{static_cast<Reason>(reason - reason_names.begin()), *since};
}

Postponement Postponement::next(const Payload& payload, Reason reason, Time now) {
  const std::optional<Postponement> earlier = of(payload);
  return {reason, earlier && earlier->reason == reason ? std::min(earlier->since, now) : now};
}

void Postponement::write(Edit& edit) const {
  edit.set_string(field::postponed_for, to_string(reason)).set_time(field::postponed_since, since);
}

Edit& Postponement::erase(Edit& edit) {
  return edit.erase(field::postponed_for).erase(field::postponed_since);
}

std::string_view to_string(Postponement::Reason reason) {
  return reason_names.at(static_cast<std::size_t>(reason));
}

bool is_shortage(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return dynamic_cast<const std::bad_array_new_length*>(&error) == nullptr;
  }
  const auto* refusal = dynamic_cast<const std::system_error*>(&error);
  if (refusal == nullptr) return false;
  if (dynamic_cast<const Shortage*>(refusal) != nullptr) return true;
  using enum std::errc;
  const std::error_code code = refusal->code();
  // A socket's timeout has this code too, and comes with words about it. std::thread adds none.
  if (code == resource_unavailable_try_again) return refusal->what() == code.message();
  return code == too_many_files_open || code == too_many_files_open_in_system ||
         code == not_enough_memory;
}

}  // namespace interlock::job
