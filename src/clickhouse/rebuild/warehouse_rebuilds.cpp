#include "clickhouse/rebuild/dry_run.hpp"
#include "clickhouse/rebuild/rebuilder.hpp"
#include "clickhouse/rebuild/verification.hpp"

namespace interlock::clickhouse {

RebuildResult Warehouse::rebuild(const std::string& view, const RebuildOptions& options,
                                 const Observer& observer) const {
  if (options.dry_run) {
    return {.status = RebuildResult::Kind::planned,
            .plan = rebuild::dry_run(*site_, view, options)};
  }
  return rebuild::Rebuilder{*site_, view, observer, site_->options.wait}.run(options);
}

void Warehouse::abandon_rebuild(const std::string& view, const Observer& observer) const {
  rebuild::Rebuilder{*site_, view, observer, site_->options.wait}.abandon();
}

Verification Warehouse::verify(const std::string& view, const Observer& observer) const {
  return rebuild::verify(*site_, view, observer);
}

}  // namespace interlock::clickhouse
