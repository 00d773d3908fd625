#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "http/message.hpp"

struct MHD_Connection;

namespace interlock::http {

/// One request, which libmicrohttpd hands over in steps, and its answer. Each step returns false
/// if the connection has to be closed.
class Exchange {
 public:
  static constexpr std::size_t most_body_bytes = std::size_t{64} * 1024;

  Exchange(MHD_Connection* connection, std::string_view method)
      : connection_{connection}, method_{method} {}

  /// Answers at once if the head is enough to refuse the request.
  bool begin();
  bool receive(std::string_view bytes);
  bool finish(std::string_view path, const std::function<Response(const Request&)>& handler);

 private:
  std::optional<Response> refusal() const;
  std::optional<Parameters> decode_form() const;
  bool send(Response answer);

  MHD_Connection* connection_;
  std::string method_;
  Parameters headers_;
  std::string body_;
};

}  // namespace interlock::http
