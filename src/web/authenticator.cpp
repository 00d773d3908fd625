#include "web/authenticator.hpp"

#include <algorithm>

#include <arpa/inet.h>
#include <fmt/format.h>

#include "support/digest.hpp"
#include "support/random.hpp"
#include "support/text.hpp"
#include "support/url.hpp"

namespace interlock::web {
namespace {

using namespace std::chrono_literals;

constexpr Duration session_length = 12h;
constexpr Duration invitation_length = 10min;
/// For each role, so that readers cannot crowd out operators.
constexpr std::size_t most_sessions = 1000;
constexpr std::size_t cookie_bytes = 24;
constexpr std::size_t longest_name = 60;

/// Browsers share cookies between the ports of a host, and each may have a dashboard.
std::string cookie_name(const http::Request& request) {
  return "interlock_" + sha256_hex(request.headers["host"]).substr(0, 8);
}

bool is_cookie(std::string_view text) {
  return text.size() == 2 * cookie_bytes &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_ip_address(const std::string& host) {
  in6_addr address{};
  return ::inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         ::inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

}  // namespace

Authenticator::Authenticator(const Settings& settings, const Tokens& tokens)
    : settings_{settings}, tokens_{tokens}, secret_{random_hex(32)} {}

Visitor Authenticator::identify(const http::Request& request) {
  if (settings_.without_token != Role::none) require_known_host(request.headers["host"]);
  const std::string cookie = request.cookies[cookie_name(request)];
  const std::lock_guard lock{mutex_};
  const auto found = sessions_.find(sha256_hex(cookie));
  if (found != sessions_.end() && steady_now() < found->second.ends) return found->second.visitor;
  return {is_cookie(cookie) ? cookie : random_hex(cookie_bytes), settings_.without_token};
}

// Any site can point its own name at this address, and its scripts then count as ours. They get
// no cookie of ours, so this matters only where none is needed.
void Authenticator::require_known_host(const std::string& header) const {
  const std::string host = lowercase(Url::parse("http://" + header, "the Host header").host);
  if (host == "localhost" || is_ip_address(host) || (!host.empty() && host == settings_.host))
    return;
  throw HttpError{421, fmt::format("The dashboard is not known as {}. If it should be, set `url` "
                                   "under `web:` in its configuration.",
                                   in_quotes(host))};
}

// Without a Path it applies to the folder that the browser sees, whatever a proxy puts before it.
std::string Authenticator::cookie_for(const Visitor& visitor, const http::Request& request) const {
  const std::string name = cookie_name(request);
  if (request.cookies[name] == visitor.cookie) return "";
  const bool secure = request.headers["origin"].starts_with("https:") ||
                      request.headers["x-forwarded-proto"] == "https";
  return fmt::format("{}={}; HttpOnly; SameSite=Lax{}", name, visitor.cookie,
                     secure ? "; Secure" : "");
}

std::string Authenticator::csrf_token(const Visitor& visitor) const {
  return sha256_hex(visitor.cookie + secret_);
}

void Authenticator::require_own_form(const Visitor& visitor, const http::Request& request) const {
  const std::string origin = request.headers["origin"];
  const std::string site = request.headers["sec-fetch-site"];
  const std::string host = request.headers["host"];
  // Browsers say how a request is related to us only over HTTPS or loopback.
  const bool is_ours = !site.empty()
                           ? site == "same-origin"
                           : origin.empty() || origin == settings_.origin ||
                                 origin == "http://" + host || origin == "https://" + host;
  if (!is_ours) {
    throw HttpError{403,
                    fmt::format("This form came from {}, which is another site. Behind a proxy, "
                                "set `url` under `web:` in the configuration.",
                                in_quotes(origin))};
  }
  if (!is_secret(request.form["csrf"], csrf_token(visitor))) {
    throw HttpError{403, "This form is out of date, so nothing was changed. Reload its page."};
  }
}

std::string Authenticator::invite() {
  const std::lock_guard lock{mutex_};
  invitation_ends_ = steady_now() + invitation_length;
  return invitation_ = random_hex(16);
}

bool Authenticator::sign_in(Visitor& visitor, std::string_view token, std::string name) {
  Role role = tokens_.role_of(token);
  const std::lock_guard lock{mutex_};
  if (is_secret(token, invitation_) && steady_now() < invitation_ends_) {
    invitation_.clear();
    role = Role::operating;
  }
  if (role == Role::none) return false;
  sessions_.erase(sha256_hex(visitor.cookie));
  name.resize(first_characters(name, longest_name).size());
  visitor = {random_hex(cookie_bytes), role, true, std::move(name)};
  open_session(visitor);
  return true;
}

void Authenticator::sign_out(const Visitor& visitor) {
  const std::lock_guard lock{mutex_};
  sessions_.erase(sha256_hex(visitor.cookie));
}

void Authenticator::update(const Visitor& visitor, const std::function<void(Visitor&)>& change) {
  const std::lock_guard lock{mutex_};
  const auto found = sessions_.find(sha256_hex(visitor.cookie));
  if (found != sessions_.end() && steady_now() < found->second.ends) {
    change(found->second.visitor);
  } else if (!visitor.signed_in) {
    change(open_session(visitor).visitor);
  }
}

Authenticator::Session& Authenticator::open_session(const Visitor& visitor) {
  std::vector<decltype(sessions_)::iterator> peers;
  for (auto each = sessions_.begin(); each != sessions_.end(); ++each) {
    if (each->second.visitor.role == visitor.role) peers.push_back(each);
  }
  if (peers.size() >= most_sessions) {
    sessions_.erase(std::ranges::min(peers, {}, [](auto each) { return each->second.ends; }));
  }
  return sessions_[sha256_hex(visitor.cookie)] = {visitor, steady_now() + session_length};
}

std::string Authenticator::author(const Visitor& visitor, const http::Request& request) const {
  if (const std::string user = request.headers[settings_.user_header]; !user.empty()) {
    return fmt::format("{} (dashboard)", first_characters(user, longest_name));
  }
  return fmt::format("{}@{} (dashboard)", visitor.name.empty() ? "operator" : visitor.name,
                     request.peer);
}

}  // namespace interlock::web
