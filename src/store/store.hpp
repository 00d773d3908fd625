#pragma once

#include <string_view>

#include "redis/database.hpp"
#include "store/keyspace.hpp"

namespace interlock::store {

/// A connection and the names of the keys behind it. Thread-safe. The functions of this folder
/// make every change of a job's state, each in one atomic step.
struct Store {
  explicit Store(std::string_view redis_url) : database{redis_url} {
    database.refuse_cluster(
        "jobs need one Redis or a primary behind Sentinels; only leases can use a Cluster");
  }

  redis::Database database;
  Keyspace keys;
};

}  // namespace interlock::store
