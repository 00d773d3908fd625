#pragma once

// What a table's parts show of the things that have happened to it.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "clickhouse/client/catalog.hpp"

namespace interlock::clickhouse::rebuild {

class Parts {
 public:
  /// The active ones. An empty database means the client's own.
  Parts(const Client& client, const TableName& table);

  bool empty() const { return parts_.empty(); }
  /// The last block of each partition. It changes with every insert, and with no merge.
  std::map<std::string, std::int64_t> mark() const;
  std::vector<std::string> partitions() const;
  /// Whether lightweight updates are waiting to be written into the parts.
  bool has_patches() const;
  /// False if a partition has been dropped or replaced, or rows have been updated or deleted.
  bool has_only_grown_since(const Parts& earlier) const;
  /// The names of those whose files are not among the other's.
  std::vector<std::string> missing_from(const Parts& other) const;

 private:
  struct Part {
    bool is_patch() const { return partition.starts_with("patch-"); }

    std::string name;
    std::string partition;
    std::string hash;
    std::int64_t first_block = 0;
    std::int64_t last_block = 0;
    /// That of its last mutation, or else its first block.
    std::int64_t version = 0;
  };

  std::vector<Part> parts_;
};

using Marks = std::vector<std::map<std::string, std::int64_t>>;
Marks marks_of(const Client& client, const std::vector<TableName>& tables);

}  // namespace interlock::clickhouse::rebuild
