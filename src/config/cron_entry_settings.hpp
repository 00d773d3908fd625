#pragma once

#include "config/configuration.hpp"

namespace interlock::config {

/// One entry of a schedule, with the meaning that sidekiq-cron gives it. Throws ConfigError.
CronEntry read_cron_entry(const Setting& entry, const Configuration& configuration);

}  // namespace interlock::config
