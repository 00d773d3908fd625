#include "job/crash_history.hpp"

#include <algorithm>

#include "job/fields.hpp"

namespace interlock::job {

CrashHistory CrashHistory::of(const Payload& payload) {
  const std::optional<int> deaths = payload.count(field::interrupted_count);
  if (!deaths) return {};
  return {true, *deaths, payload.count(field::crash_count).value_or(0)};
}

std::optional<Crash> CrashHistory::last_crash(const Payload& payload) {
  const std::optional<std::string_view> signal = payload.string(field::crash_signal);
  if (!signal) return std::nullopt;
  return Crash{std::string{*signal}, std::string{payload.string(field::crash_stack).value_or("")}};
}

Edit& CrashHistory::erase(Edit& edit) {
  return edit.erase(field::interrupted_count)
      .erase(field::crash_count)
      .erase(field::crash_signal)
      .erase(field::crash_stack);
}

std::string CrashHistory::after_death(const Payload& payload, Part part) {
  const int deaths = of(payload).deaths;
  const bool counts =
      part == Part::only_suspect || (part == Part::started && deaths + 1 < most_deaths);
  return Edit{payload}.set_count(field::interrupted_count, counts ? deaths + 1 : deaths).text();
}

std::string CrashHistory::after_crash(const Payload& payload, const Crash& crash) {
  const CrashHistory history = of(payload);
  Edit edit{payload};
  edit.set_count(field::interrupted_count, history.deaths + 1)
      .set_count(field::crash_count, history.crashes + 1);
  return edit.set_string(field::crash_signal, crash.signal)
      .set_string(field::crash_stack, crash.stack)
      .text();
}

std::optional<std::size_t> CrashHistory::most_suspects() const {
  if (deaths < deaths_for_quarantine) return std::nullopt;
  return std::size_t{1} << std::max(most_deaths - 1 - deaths, 0);
}

}  // namespace interlock::job
