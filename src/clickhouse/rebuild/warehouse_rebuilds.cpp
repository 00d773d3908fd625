#include "clickhouse/rebuild/rebuilder.hpp"

namespace interlock::clickhouse {

RebuildResult Warehouse::rebuild(const std::string& view, const RebuildOptions& options,
                                 const Observer& observer) const {
  return Rebuilder{*site_, view, observer, site_->options.wait}.run(options);
}

void Warehouse::abandon_rebuild(const std::string& view, const Observer& observer) const {
  Rebuilder{*site_, view, observer, site_->options.wait}.abandon();
}

Verification Warehouse::verify(const std::string& view, const Observer& observer) const {
  return Rebuilder{*site_, view, observer, site_->options.wait}.verify();
}

}  // namespace interlock::clickhouse
