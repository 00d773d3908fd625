#pragma once

struct RefreshPrices {
  static constexpr std::string_view name = "RefreshPrices";
  void perform(interlock::Context& job);
};

extern PGconn* connection;
double open_carts();
