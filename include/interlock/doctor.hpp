#pragma once

// For the checks that an extension adds to `interlock doctor`.

#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace interlock {

/// One result of `interlock doctor`.
struct Finding {
  enum class Level { ok, warning, failure };

  Level level;
  /// What was checked, such as `eviction`.
  std::string subject;
  std::string text;
  /// What to do about it. Only a finding that is `ok` has none.
  std::string remedy{};
};

/// Gathers what checks find. Thread-safe, so that a check that hangs hides nothing before it.
class Findings {
 public:
  void add(Finding finding);
  void ok(std::string subject, std::string text);
  void warn(std::string subject, std::string text, std::string remedy);
  void fail(std::string subject, std::string text, std::string remedy);

  /// What `check` throws becomes a failure with this remedy. Returns whether it ran to its end.
  bool attempt(std::string subject, std::string remedy, const std::function<void()>& check);

  std::vector<Finding> all() const;

 private:
  mutable std::mutex mutex_;
  std::vector<Finding> findings_;
};

// Checks on the encryption of any service. Their `subject` is such as `tls`.

/// A connection without TLS is fine only within this host. `host` may be a socket's path.
void check_plain_connection(Findings& findings, const std::string& subject, std::string_view host,
                            std::string remedy);

/// These two look only at when a certificate expires. Connecting shows whether it is trusted.
void check_served_certificate(Findings& findings, const std::string& subject,
                              const std::string& host, std::uint16_t port);
void check_certificate_file(Findings& findings, const std::string& subject,
                            const std::string& path);

}  // namespace interlock
