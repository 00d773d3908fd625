#pragma once

#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/eventually.hpp"
#include "support/folder.hpp"
#include "support/program.hpp"

namespace interlock::test {

using Words = std::vector<std::string>;

/// Somebody at a shell: a folder, an environment and the real binary.
struct Console {
  struct Result {
    int code;
    std::string output;
    std::string errors;
  };

  ChildOptions command(Words words) const {
    words.insert(words.begin(), program);
    ChildOptions options{std::move(words), environment, directory};
    options.environment.try_emplace("REDIS_PROVIDER", "");
    options.environment.try_emplace("APP_ENV", "development");
    return options;
  }

  Result attempt(Words words, std::string_view input = "") const {
    Program running{command(std::move(words)), input};
    const int code = running.wait().code.value_or(-1);
    return {code, running.output(), running.errors()};
  }

  /// Its output without the last newline. Throws if it fails.
  std::string operator()(Words words, std::string_view input = "") const {
    const std::string output = output_of(command(std::move(words)), input);
    return output.substr(0, output.rfind('\n'));
  }

  /// Returns once the server has started.
  std::unique_ptr<Program> serve(Words words = {}) const {
    words.insert(words.begin(), {"run", "--chaos"});
    if (std::ranges::count(words, "--listen") == 0) words.insert(words.end(), {"--listen", "off"});
    auto server = std::make_unique<Program>(command(std::move(words)));
    EXPECT_TRUE(eventually([&] { return server->printed(" started") || !server->running(); }));
    EXPECT_TRUE(server->running()) << server->errors();
    return server;
  }

  void configure(std::string_view yaml) const { folder.write("interlock.yml", yaml); }

  Folder folder;
  std::filesystem::path directory = folder.path();
  std::string program = INTERLOCK_BINARY_DIR "/interlock";
  std::map<std::string, std::string> environment;
};

MATCHER_P2(FailsWith, code, text, "") {
  *result_listener << "exit " << arg.code << ": " << arg.output << arg.errors;
  return arg.code == code && arg.errors.find(text) != std::string::npos;
}

}  // namespace interlock::test
