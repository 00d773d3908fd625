#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace interlock::http {

/// Names and their decoded values, in the order given. A name may repeat.
struct Parameters {
  /// The first value of that name; empty if there is none.
  std::string operator[](std::string_view name) const {
    const auto found = std::ranges::find(pairs, name, &decltype(pairs)::value_type::first);
    return found == pairs.end() ? "" : found->second;
  }

  std::vector<std::pair<std::string, std::string>> pairs;
};

struct Request {
  bool is_post = false;
  std::string path;
  Parameters query;
  /// Their names are in lower case.
  Parameters headers;
  Parameters cookies;
  Parameters form;
  /// The address of the other end, which may be a proxy.
  std::string peer;
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers{};
};

}  // namespace interlock::http
