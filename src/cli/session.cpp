#include "cli/session.hpp"

#include <interlock/errors.hpp>

namespace interlock::cli {

const std::vector<std::string>& Session::values(std::string_view parameter) const {
  static const std::vector<std::string> none;
  const auto found = request_.values.find(parameter);
  return found == request_.values.end() ? none : found->second;
}

const std::string& Session::redis_url() {
  if (!configuration_.server.redis_url.empty()) return configuration_.server.redis_url;
  configuration_.require_private_redis_is_allowed();
  const std::lock_guard lock{mutex_};
  if (!private_folder_) {
    std::optional<PrivateFolder> folder = PrivateFolder::find();
    if (!folder || !folder->redis_listens()) {
      throw ConfigError{
          "there is no Redis: set REDIS_URL, or keep `interlock run` going in this folder, which "
          "starts a private one"};
    }
    private_folder_ = std::move(folder);
  }
  return private_folder_->redis_url();
}

store::Store& Session::store() {
  const std::string& url = redis_url();
  const std::lock_guard lock{mutex_};
  if (!store_) store_.emplace(url);
  return *store_;
}

std::function<int(Invocation&)> with_session(std::function<void(Session&)> run) {
  return [run = std::move(run)](Invocation& invocation) {
    run(dynamic_cast<Session&>(invocation));
    return 0;
  };
}

}  // namespace interlock::cli
