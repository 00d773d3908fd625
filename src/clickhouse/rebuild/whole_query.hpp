#pragma once

#include <string>
#include <utility>

#include <interlock/clickhouse_client.hpp>

namespace interlock::clickhouse::rebuild {

/// A statement that reads all its rows or fails, whatever the login's profile or the URL sets.
inline Query whole_query(std::string sql) {
  Query query{std::move(sql),
              {},
              {{"enable_analyzer", "1"},
               {"final", "0"},
               {"limit", "0"},
               {"offset", "0"},
               {"use_query_cache", "0"},
               {"session_timezone", ""},
               {"do_not_merge_across_partitions_select_final", "0"},
               {"max_execution_time", "0"},
               {"max_query_size", "100000000"}}};
  for (const char* step : {"read", "set", "join", "group_by", "distinct", "sort", "result"}) {
    query.settings[std::string{step} + "_overflow_mode"] = "throw";
  }
  return query;
}

}  // namespace interlock::clickhouse::rebuild
