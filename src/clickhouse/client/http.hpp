#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace interlock::clickhouse {

struct Endpoint {
  /// `scheme://host:port`.
  std::string origin;
  std::string user{};
  std::string password{};
  std::optional<std::string> ca_file{};
  /// The URL of an HTTP proxy. Empty means none, whatever the environment says.
  std::string proxy{};
  bool gzip = false;
};

struct HttpRequest {
  std::string query_string;
  /// Returns the body piece by piece, each valid until the next call, and then an empty piece.
  std::function<std::string_view()> body;
  /// Only a request that may be repeated goes over a kept connection, because libcurl sends it
  /// again if that connection turns out to be dead.
  bool repeatable = false;
  /// Takes the body of an answer that has shown no sign of failure.
  std::function<void(std::string_view)> take{};
  /// Called about once a second. What it throws ends the request.
  std::function<void()> check{};
  /// A load balancer may choose a node for each connection, so only a new one reaches another.
  bool reuses_connection = true;
};

struct HttpResponse {
  long status = 0;
  /// From the header `X-ClickHouse-Exception-Code`.
  std::optional<int> exception_code;
  /// The last 16 KB of the body.
  std::string tail;
  /// Why the answer is not complete, if it is not.
  std::optional<std::string> breakage;
};

/// POST requests to one server, through libcurl. Thread-safe.
class Http {
 public:
  explicit Http(Endpoint endpoint);
  /// Throws Unavailable if nothing was sent, and whatever the request's functions throw.
  HttpResponse post(const HttpRequest& request);
  const std::string& origin() const { return endpoint_.origin; }

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;
  Handle take_handle();

  Endpoint endpoint_;
  std::mutex mutex_;
  std::vector<Handle> idle_;
};

}  // namespace interlock::clickhouse
