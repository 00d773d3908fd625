#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <interlock/clickhouse_client.hpp>

namespace interlock::clickhouse {

/// How each kind of statement begins its `query_id`, so that others can find it running.
inline constexpr std::string_view writer_prefix = "interlock-writer-";
inline constexpr std::string_view pause_prefix = "interlock-pause-";
inline constexpr std::string_view rebuild_prefix = "interlock-rebuild-";

/// The right to send statements, which a registration or a lease gives.
struct Permit {
  std::string query_id_prefix;
  /// Called before each statement. Throws Interrupted once the right is lost.
  std::function<void()> check;
};

/// While it lives, this thread's statements go out under the permit. For work that is not a job.
class ThreadPermit {
 public:
  explicit ThreadPermit(std::shared_ptr<const Permit> permit);
  ~ThreadPermit();
  ThreadPermit(const ThreadPermit&) = delete;
  ThreadPermit& operator=(const ThreadPermit&) = delete;

 private:
  std::shared_ptr<const Permit> outer_;
};

/// This thread's, or else the one attached to the job that it is running, or null.
std::shared_ptr<const Permit> current_permit();

/// A copy of the client whose statements go out under `permit`.
Client with_permit(Client client, std::shared_ptr<const Permit> permit);

}  // namespace interlock::clickhouse
