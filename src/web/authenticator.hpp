#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/errors.hpp>

#include "http/message.hpp"
#include "support/time.hpp"
#include "web/settings.hpp"

namespace interlock::web {

/// Ends a request with this status, and a page that gives the message.
class HttpError : public Error {
 public:
  HttpError(unsigned status, const std::string& message) : Error{message}, status_{status} {}
  unsigned status() const { return status_; }

 private:
  unsigned status_;
};

struct SavedSearch {
  std::string name;
  std::string text;
  std::optional<std::string> class_name;
  std::optional<std::string> queue;
};

/// One browser, known by a random cookie.
struct Visitor {
  bool operates() const { return role == Role::operating; }
  bool sees_arguments_of(std::string_view scope) const {
    return scope == revealed && steady_now() < revealed_until;
  }

  std::string cookie;
  Role role = Role::none;
  bool signed_in = false;
  std::string name{};
  /// What the next page says of the last change.
  std::string notice{};
  /// The one job or set whose arguments it has revealed.
  std::string revealed{};
  SteadyTime revealed_until{};
  /// Its latest searches of revealed arguments, whose text must not be in an address.
  std::vector<SavedSearch> searches{};
};

/// Decides who a request comes from, and whether the dashboard's own pages sent it. Thread-safe.
class Authenticator {
 public:
  Authenticator(const Settings& settings, const Tokens& tokens);

  /// Throws HttpError for a host name that could be somebody else's.
  Visitor identify(const http::Request& request);
  /// The value of a Set-Cookie header, or nothing if the browser has the visitor's cookie.
  std::string cookie_for(const Visitor& visitor, const http::Request& request) const;

  /// Each form carries it.
  std::string csrf_token(const Visitor& visitor) const;
  /// Throws HttpError unless the POST came from one of our pages.
  void require_own_form(const Visitor& visitor, const http::Request& request) const;

  /// Stands for the operators' token once, within a few minutes.
  std::string invite();
  /// Gives the visitor a new cookie, or returns false.
  bool sign_in(Visitor& visitor, std::string_view token, std::string name);
  void sign_out(const Visitor& visitor);
  /// Changes what later requests of this visitor find.
  void update(const Visitor& visitor, const std::function<void(Visitor&)>& change);

  /// For the audit log, such as `NAME@ADDRESS (dashboard)`.
  std::string author(const Visitor& visitor, const http::Request& request) const;

 private:
  struct Session {
    Visitor visitor;
    SteadyTime ends;
  };

  void require_known_host(const std::string& header) const;
  Session& open_session(const Visitor& visitor);

  const Settings& settings_;
  const Tokens& tokens_;
  const std::string secret_;
  std::mutex mutex_;
  /// By a digest of the cookie, so that the time of a look-up says nothing of it.
  std::map<std::string, Session> sessions_;
  std::string invitation_;
  SteadyTime invitation_ends_;
};

}  // namespace interlock::web
