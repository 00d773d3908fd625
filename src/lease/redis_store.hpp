#pragma once

#include "lease/store.hpp"
#include "redis/database.hpp"

namespace interlock::lease {

/// The steps as Lua scripts. On a Cluster, each touches one slot. A step that grants or lengthens
/// anything throws RedisError unless the primary's replicas confirm it. Thread-safe.
class RedisStore final : public Store {
 public:
  /// Throws ConfigError for a bad URL or prefix.
  RedisStore(std::string_view url, std::string prefix);

  bool write(const Claim& claim) override;
  bool extend(const Claim& claim) override;
  bool erase(std::string_view key, std::string_view uuid) override;
  std::optional<Copy> read(std::string_view key) override;
  std::vector<std::string> keys() override;
  Draw draw(std::int64_t floor) override;
  MarkerState marker() override;
  void extend_marker(Duration at_least) override;
  void fix_marker(Marker marker) override;
  bool has_taken_over() override;
  void take_over() override;
  std::optional<Draw> write_and_draw(const Claim& claim) override;
  Draw mark_draw_and_read(Duration marker_ttl, std::string_view key) override;

  redis::Database& database() { return database_; }

 private:
  std::string name_of(std::string_view key) const;
  redis::Command script_on(const redis::Script& script, std::string_view key,
                           std::string_view uuid) const;
  redis::Reply confirmed(const redis::Command& command, const redis::Command* undo = nullptr);
  std::optional<Copy> read_name(std::string_view name);

  redis::Database database_;
  std::string prefix_;
  std::string counter_;
  std::string marker_;
  std::string takeover_;
};

}  // namespace interlock::lease
