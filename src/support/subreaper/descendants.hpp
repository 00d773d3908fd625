#pragma once

namespace interlock::subreaper {

/// Signals, once each, the process group that has this process's id and every descendant of this
/// process outside that group. Parents get the signal before their children.
void signal_descendants(int signal);

}  // namespace interlock::subreaper
