#pragma once

// Rows as lines of text with tabs between their fields, as COPY and TabSeparated have them.

#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <interlock/postgres.hpp>

namespace interlock::clickhouse {

/// Takes a line without its newline.
using LineHandler = std::function<void(std::string_view)>;

/// Finds the lines in text that arrives piece by piece.
class LineSplitter {
 public:
  explicit LineSplitter(LineHandler each_line) : each_line_{std::move(each_line)} {}
  void add(std::string_view piece);

 private:
  LineHandler each_line_;
  std::string unfinished_;
};

/// A query's rows, on disk: the connection can do nothing else until a COPY ends, and a batch can
/// stand for any amount of data.
class Spool {
 public:
  Spool(postgres::Connection& postgres, std::string_view query);
  void replay(const LineHandler& each_line) const;
  /// In rows.
  std::int64_t size() const { return size_; }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{std::tmpfile(), std::fclose};
  std::int64_t size_ = 0;
};

/// Without the tab that follows them.
std::string_view first_fields(std::string_view line, std::size_t count);

}  // namespace interlock::clickhouse
