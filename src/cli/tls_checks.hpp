#pragma once

// The checks on encryption, for any service. Their `subject` is such as `tls`.

#include <cstdint>
#include <string>
#include <string_view>

#include "cli/findings.hpp"

namespace interlock::cli {

/// A connection without TLS is fine only within this host. `host` may be a socket's path.
void check_plain_connection(Findings& findings, const std::string& subject, std::string_view host,
                            std::string remedy);

/// These two look only at when a certificate expires. Connecting shows whether it is trusted.
void check_served_certificate(Findings& findings, const std::string& subject,
                              const std::string& host, std::uint16_t port);
void check_certificate_file(Findings& findings, const std::string& subject,
                            const std::string& path);

}  // namespace interlock::cli
