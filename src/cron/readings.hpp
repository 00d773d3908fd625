#pragma once

#include "cron/fields.hpp"

namespace interlock::cron {

/// Throws ConfigError, with both readings, unless they select the same times.
void require_same_reading(const Fields& sidekiq_cron, const Fields& usual);

}  // namespace interlock::cron
