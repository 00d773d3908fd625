#pragma once

#include <gtest/gtest.h>

struct Storage {};
extern Storage storage;

struct Archive {
  static constexpr std::string_view name = "Archive";
  void perform(interlock::Context& job);

  Storage& storage;
};

struct Welcome {
  static constexpr std::string_view name = "Welcome";
  void perform(interlock::Context& job, const std::string& user);
};

extern std::chrono::seconds replica_lag;
bool export_page(std::int64_t account, int page);
void sign_up(const interlock::Client& client, const std::string& user);
