#include "soak/records/records.hpp"

#include <functional>

#include <fmt/format.h>

#include "support/text.hpp"

namespace interlock::soak {
namespace {

constexpr std::string_view jid_prefix = "50a4000000000";

}  // namespace

std::string_view class_of(Kind kind) {
  constexpr std::array names{"Plain",     "Slow",      "Failing", "Dying",   "Abandoned",
                             "Scheduled", "Resumable", "Unique",  "Limited", "Pausable",
                             "Droppable", "Writer",    "Outboxed"};
  return names.at(static_cast<std::size_t>(kind));
}

std::optional<Exit> Run::exit() const {
  if (result == Result::done) return Exit::done;
  if (result == Result::dead) return Exit::dead;
  if (result == Result::discarded) return Exit::discarded;
  return std::nullopt;
}

std::string jid_of(JobId id) {
  return fmt::format("{}{:011}", jid_prefix, id);
}

std::optional<JobId> id_in(std::string_view jid) {
  if (!jid.starts_with(jid_prefix)) return std::nullopt;
  return parse_number<JobId>(jid.substr(jid_prefix.size()));
}

std::uint32_t digest_of(std::string_view arguments, std::string_view foreign) {
  const std::hash<std::string_view> hash;
  return static_cast<std::uint32_t>(31 * hash(arguments) + hash(foreign));
}

}  // namespace interlock::soak
