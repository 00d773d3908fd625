#pragma once

#include <interlock/cli.hpp>

namespace interlock::web {

/// Adds the command `web`, which serves the dashboard, and the `web:` section of the configuration
/// file. The dashboard shows the panels of every extension that `run_cli` is given.
Extension extension();

}  // namespace interlock::web
