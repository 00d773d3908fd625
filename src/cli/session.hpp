#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include <interlock/command.hpp>

#include "cli/parser.hpp"
#include "cli/private_redis.hpp"
#include "config/configuration.hpp"
#include "store/store.hpp"

namespace interlock::cli {

/// The Invocation that every command gets. The core's commands also reach the store through it.
/// Thread-safe.
class Session final : public Invocation {
 public:
  Session(Request request, config::Configuration configuration)
      : request_{std::move(request)}, configuration_{std::move(configuration)} {}

  const std::vector<std::string>& values(std::string_view parameter) const override;
  const Setting& settings() const override { return configuration_.file; }
  const Workers& workers() const override { return configuration_.workers; }
  const ServerOptions& server_options() const override { return configuration_.server; }
  std::vector<std::string> class_names() const override { return configuration_.class_names(); }
  const WorkerOptions* options_for(std::string_view class_name) const override {
    return configuration_.options_for(class_name);
  }
  const std::string& redis_url() override;
  const std::vector<Extension>& extensions() const override { return configuration_.extensions; }

  const std::string& program() const { return request_.program; }
  const config::Configuration& configuration() const { return configuration_; }
  store::Store& store();

 private:
  Request request_;
  config::Configuration configuration_;
  std::mutex mutex_;
  std::optional<PrivateFolder> private_folder_;
  std::optional<store::Store> store_;
};

/// For `Command::run`: the command has succeeded unless it throws.
std::function<int(Invocation&)> with_session(std::function<void(Session&)> run);

}  // namespace interlock::cli
