#pragma once

// ClickHouse over HTTP and HTTPS, in `interlock::clickhouse`.

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/errors.hpp>
#include <interlock/time.hpp>

namespace interlock::clickhouse {

/// ClickHouse could not be reached, so the statement was not sent.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// ClickHouse answered with an error, under whatever HTTP status.
class Refused : public Error {
 public:
  Refused(const std::string& message, int code) : Error{message}, code_{code} {}
  /// ClickHouse's own, such as 60 for a missing table.
  int code() const { return code_; }

 private:
  int code_;
};

/// The value of a `{name:Type}` placeholder. A vector is an array.
class Parameter {
 public:
  Parameter(std::nullopt_t) : text_{"\\N"}, element_{"NULL"} {}
  Parameter(std::string_view text);
  Parameter(const std::string& text) : Parameter{std::string_view{text}} {}
  Parameter(const char* text) : Parameter{std::string_view{text}} {}
  Parameter(double number);
  template <std::integral Integer>
  Parameter(Integer number) : text_{std::to_string(number)}, element_{text_} {}
  /// For a `DateTime64`, to the microsecond.
  Parameter(Time time);
  template <class T>
  Parameter(const std::optional<T>& value)
      : Parameter(value ? Parameter(*value) : Parameter(std::nullopt)) {}
  template <class T>
  Parameter(const std::vector<T>& values) {
    for (const T& value : values) text_ += (text_.empty() ? "" : ",") + Parameter(value).element_;
    element_ = text_ = '[' + text_ + ']';
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  /// How it is spelled inside an array.
  std::string element_;
};

/// One statement.
struct Query {
  std::string sql;
  std::map<std::string, Parameter> parameters{};
  std::map<std::string, std::string> settings{};
};

/// One row, with each value as ClickHouse prints it. The readers throw Error for NULL and for a
/// value of another type.
struct Row {
  const std::string& text(std::size_t column) const;
  std::int64_t integer(std::size_t column) const;

  std::vector<std::optional<std::string>> values;
};

struct Result {
  /// Throws Error if there is no such row.
  const Row& operator[](std::size_t index) const;
  auto begin() const { return rows.begin(); }
  auto end() const { return rows.end(); }
  bool empty() const { return rows.empty(); }

  std::vector<std::string> columns;
  std::vector<Row> rows;
};

struct Permit;

/// Thread-safe; copies share connections, which open on first use.
///
/// A call throws Refused or Unavailable, OutcomeUnknown if the answer was lost, and ConfigError if
/// the server is too old. It never sends a write twice, and no message holds the password.
///
/// On the thread of a job with `writes_to_clickhouse`, each statement carries that job's `query_id`
/// prefix, and throws Interrupted instead of going out once the job has lost its registration.
class Client {
 public:
  /// Such as `https://user:password@host:8443/database?compression=gzip`. Throws ConfigError.
  explicit Client(std::string_view url);

  /// For statements that only read.
  Result select(Query query) const;
  /// The same, handing over the answer piece by piece, in the format that the query names.
  void stream(Query query, const std::function<void(std::string_view)>& take) const;
  /// For any statement. Returns what it printed.
  std::string execute(const Query& query) const;
  /// For `INSERT INTO ... FORMAT ...`.
  void insert(const Query& query, std::string_view data) const;
  /// The same, streaming what `next` returns until that is empty.
  void insert(const Query& query, const std::function<std::string()>& next) const;

  /// A copy that belongs to this thread's job on whichever thread it is used.
  Client for_this_job() const;
  /// A copy whose statements share a session, and so reach one node behind a load balancer. `SET`
  /// and temporary tables last until it has been idle for 10 minutes. It serves one thread at a
  /// time, and a streamed insert that reaches another node is refused there.
  Client on_one_node() const;

 private:
  friend Client with_permit(Client client, std::shared_ptr<const Permit> permit);

  struct Shared;
  struct Session;
  struct Exchange;
  void send(const Query& query, const Exchange& exchange) const;
  void send_once(const Query& query, const Exchange& exchange, bool reuses_connection) const;

  std::shared_ptr<Shared> shared_;
  std::shared_ptr<const Permit> permit_;
  std::shared_ptr<Session> session_;
};

}  // namespace interlock::clickhouse
