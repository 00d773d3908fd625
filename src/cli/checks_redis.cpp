// Whether a Redis can be reached, and which primaries it has.

#include <fmt/format.h>

#include <interlock/doctor.hpp>
#include <interlock/errors.hpp>

#include "cli/checks.hpp"
#include "redis/capabilities.hpp"
#include "redis/sentinels.hpp"

namespace interlock::cli {
namespace {

bool mentions(const Error& cause, std::string_view word) {
  return std::string_view{cause.what()}.find(word) != std::string_view::npos;
}

bool attempt_connection(Findings& findings, const RedisUse& use,
                        const std::function<void()>& work) {
  const auto fail = [&](const Error& cause, std::string_view remedy) {
    findings.fail(use.subject("connection"), cause.what(),
                  fmt::format(fmt::runtime(remedy), use.variable()));
    return false;
  };
  try {
    work();
    return true;
  } catch (const ConfigError& cause) {
    return fail(cause, "Correct {}.");
  } catch (const Error& cause) {
    // A Redis that cannot save refuses even PING.
    if (mentions(cause, "MISCONF")) return fail(cause, mend_disk);
    return fail(cause, mentions(cause, "TLS")
                           ? "Redis needs a current certificate that names this host; ca_file= in "
                             "{} says who may sign it, and cert_file= shows one of ours."
                           : "Start Redis, or correct the host, port and scheme in {}.");
  }
}

void check_sentinels(Findings& findings, const RedisUse& use, const redis::Location& location) {
  for (const redis::Address& sentinel : location.sentinels) {
    try {
      const redis::Connection connection{sentinel};
      findings.ok(use.subject("sentinel"), sentinel.describe() + " answers");
    } catch (const Error& cause) {
      findings.warn(use.subject("sentinel"), cause.what(),
                    fmt::format("Start that Sentinel, or take it out of {}.", use.variable()));
    }
  }
}

}  // namespace

std::string RedisUse::subject(std::string_view topic) const {
  return fmt::format("{}{}", holds_jobs ? "" : "lease ", topic);
}

bool check_redis(Findings& findings, const RedisUse& use) {
  std::vector<redis::Address> primaries;
  bool fails_over = true;
  bool reached = attempt_connection(findings, use, [&] {
    const redis::Location location = redis::Location::parse(use.url);
    if (const auto& tls = location.servers.front().tls; tls && !tls->cert_file.empty()) {
      check_certificate_file(findings, use.subject("tls"), tls->cert_file);
    }
    if (!location.sentinels.empty()) {
      check_sentinels(findings, use, location);
      return primaries.push_back(redis::Sentinels{location}.find_primary().address);
    }
    redis::Database database{location};
    fails_over = redis::fails_over_by_itself(database);
    for (const auto& [address, reply] : database.ask_primaries(redis::Command{"PING"})) {
      primaries.push_back(address);
    }
  });
  for (const redis::Address& address : primaries) {
    reached &= attempt_connection(findings, use,
                                  [&] { check_primary(findings, use, address, fails_over); });
  }
  return reached;
}

}  // namespace interlock::cli
