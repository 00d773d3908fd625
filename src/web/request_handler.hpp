#pragma once

#include <map>
#include <string>

#include "http/message.hpp"
#include "web/pages/pages.hpp"

namespace interlock::web {

/// Routes each request, checks that its visitor may make it, and puts the layout around its page.
/// Every address is one word with a query, and every link is relative, so any prefix works.
/// Thread-safe.
class RequestHandler {
 public:
  explicit RequestHandler(Dashboard& dashboard);

  http::Response answer(const http::Request& request) const;

 private:
  http::Response route(const http::Request& request) const;
  http::Response serve(Visit& visit, const std::string& name) const;
  http::Response post(Visit& visit, const std::string& name) const;
  http::Response sign_in(Visit& visit) const;
  http::Response show(const Visit& visit, Page page, unsigned status = 200) const;
  http::Response go_back(const Visit& visit) const;

  Dashboard& dashboard_;
  Routes routes_;
  /// Changes with the assets, so that browsers can keep them for good.
  std::string version_;
};

}  // namespace interlock::web
