#include <interlock/server.hpp>

#include "server/launcher.hpp"

namespace interlock {

class Server::Parts : public server::Launcher {
 public:
  using Launcher::Launcher;
};

Server::Server(Workers workers, ServerOptions options)
    : parts_{std::make_unique<Parts>(std::move(workers), std::move(options))} {}

Server::~Server() = default;

void Server::quiet() {
  parts_->quiet();
}

void Server::stop() {
  parts_->stop(true);
}

void Server::wait_for_stop() {
  parts_->wait_for_stop();
}

Server::Ending Server::wait() {
  return parts_->wait();
}

void Server::abandon() {
  parts_->abandon();
}

void Server::log_running_jobs() {
  parts_->log_running_jobs();
}

const std::string& Server::identity() const {
  return parts_->identity();
}

bool Server::ready() const {
  return parts_->obstacles().empty();
}

std::string Server::metrics() const {
  return parts_->metrics();
}

std::optional<std::uint16_t> Server::port() const {
  return parts_->port();
}

}  // namespace interlock
