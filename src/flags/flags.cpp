#include <optional>

#include <interlock/errors.hpp>
#include <interlock/flags.hpp>

#include "flags/cache.hpp"
#include "flags/flag_store.hpp"
#include "support/waiting.hpp"

namespace interlock {
namespace {

class RefreshedCache : public flags::Cache {
 public:
  explicit RefreshedCache(std::string_view redis_url) : database_{redis_url} {
    replace(store_.read());
    refresher_.emplace("flags", [this] {
      try {
        replace(store_.read());
      } catch (const Error&) {
        // ignored: the last values stand.
      }
      return flags::refresh_interval;
    });
  }

 private:
  redis::Database database_;
  flags::FlagStore store_{database_};
  std::optional<Repeater> refresher_;
};

bool is_enabled(const flags::Cache& cache, std::string_view name,
                std::optional<std::string_view> actor, bool if_undefined) {
  const auto flags = cache.get();
  const auto flag = flags->find(name);
  return flag == flags->end() ? if_undefined : flag->second.enabled_for(actor);
}

}  // namespace

Flags::Flags(std::string_view redis_url) : cache_{std::make_shared<RefreshedCache>(redis_url)} {}

bool Flags::enabled(std::string_view name, bool if_undefined) const {
  return is_enabled(*cache_, name, std::nullopt, if_undefined);
}

bool Flags::enabled_for(std::string_view name, std::string_view actor, bool if_undefined) const {
  return is_enabled(*cache_, name, actor, if_undefined);
}

}  // namespace interlock
