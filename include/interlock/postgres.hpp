#pragma once

// A thin layer over libpq, in `interlock::postgres`.

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <interlock/errors.hpp>

struct pg_conn;
struct pg_result;

namespace interlock::postgres {

/// PostgreSQL could not be reached, or the connection broke. A statement that was under way may
/// have taken effect.
class Unavailable : public Error {
 public:
  using Error::Error;
};

/// PostgreSQL refused a statement.
class Refused : public Error {
 public:
  Refused(const std::string& message, std::string_view sqlstate) : Error{message} {
    sqlstate.copy(sqlstate_, sizeof sqlstate_ - 1);
  }
  /// Such as `23505` for a unique violation.
  std::string_view sqlstate() const { return sqlstate_; }

 private:
  char sqlstate_[6] = {};
};

/// A `bytea`.
struct Bytes {
  std::string data;
};

/// The value of `$1`, `$2` and so on. A vector is an array.
class Parameter {
 public:
  Parameter(std::nullopt_t) {}
  /// Throws Error for a NUL character, which PostgreSQL's text cannot hold.
  Parameter(std::string_view text);
  Parameter(const std::string& text) : Parameter{std::string_view{text}} {}
  Parameter(const char* text) : Parameter{std::string_view{text}} {}
  Parameter(const Bytes& bytes);
  Parameter(double number);
  template <std::integral Integer>
  Parameter(Integer number) : text_{std::to_string(number)} {}
  template <class T>
  Parameter(const std::optional<T>& value)
      : Parameter(value ? Parameter(*value) : Parameter(std::nullopt)) {}
  template <class T>
  Parameter(const std::vector<T>& values) : text_{"{"} {
    for (const T& value : values) append_element(Parameter(value));
    *text_ += '}';
  }

  /// Null for NULL.
  const char* c_str() const { return text_ ? text_->c_str() : nullptr; }

 private:
  void append_element(const Parameter& element);

  std::optional<std::string> text_;
};

/// One row, valid while its Result lives. Columns count from 0. The readers throw Error for NULL
/// and for a value of another type.
class Row {
 public:
  Row(const pg_result* result, int index) : result_{result}, index_{index} {}

  bool is_null(int column) const;
  std::string_view view(int column) const;
  std::string text(int column) const { return std::string{view(column)}; }
  std::int64_t integer(int column) const;
  double number(int column) const;
  bool boolean(int column) const { return view(column) == "t"; }
  std::string bytes(int column) const;

  // A row is its own iterator.
  Row operator*() const { return *this; }
  void operator++() { ++index_; }
  bool operator==(const Row&) const = default;

 private:
  const pg_result* result_;
  int index_;
};

/// What a statement returned. Copies share it.
class Result {
 public:
  /// Takes ownership.
  explicit Result(pg_result* result);

  std::size_t size() const;
  bool empty() const { return size() == 0; }
  /// Throws Error if there is no such row.
  Row operator[](std::size_t index) const;
  Row begin() const { return {result_.get(), 0}; }
  Row end() const { return {result_.get(), static_cast<int>(size())}; }

  /// How many rows were inserted, updated or deleted.
  std::int64_t affected() const;
  std::vector<std::string> column_names() const;
  pg_result* native() const { return result_.get(); }

 private:
  std::shared_ptr<pg_result> result_;
};

/// One connection, for one thread at a time. Calls throw Refused or Unavailable, and no message
/// holds the password. It does not reconnect.
class Connection {
 public:
  /// Takes a `postgres://` URL or libpq's `key=value` form. Throws ConfigError if it is neither.
  explicit Connection(const std::string& url);
  /// Uses a libpq connection that stays the caller's.
  explicit Connection(pg_conn* borrowed);

  /// Runs one statement.
  template <class... Values>
  Result query(const std::string& sql, const Values&... values) {
    return execute(sql, std::vector<Parameter>{Parameter(values)...});
  }
  /// The same, but planned once for each connection.
  template <class... Values>
  Result prepared(const std::string& sql, const Values&... values) {
    return execute_prepared(sql, std::vector<Parameter>{Parameter(values)...});
  }
  Result execute(const std::string& sql, std::span<const Parameter> parameters);
  Result execute_prepared(const std::string& sql, std::span<const Parameter> parameters);
  /// Runs statements without parameters in one round trip, and returns the last one's result.
  Result script(const std::string& sql);

  /// Starts `COPY ... TO STDOUT`. Until `next_copied` has no value, the connection serves nothing
  /// else; to give up early, destroy it.
  void begin_copy_out(const std::string& sql);
  /// The next row, valid until the next call.
  std::optional<std::string_view> next_copied();
  /// Runs `COPY ... FROM STDIN` on what `next` returns, until that is empty. Returns the row count.
  std::int64_t copy_in(const std::string& sql, const std::function<std::string()>& next);

  /// A name, or `schema.name`, quoted for SQL.
  std::string identifier(std::string_view name) const;
  std::string literal(std::string_view text) const;

  bool in_transaction() const;
  /// Connected, with no transaction or COPY under way.
  bool is_idle() const;
  /// `host:port/database`, for messages.
  std::string describe() const;
  pg_conn* native() const { return connection_.get(); }

 private:
  Result checked(pg_result* result) const;
  Result finish_copy();

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  std::unique_ptr<char, void (*)(void*)> copied_{nullptr, nullptr};
  std::map<std::string, std::string> statement_names_;
};

/// Begins a transaction, and rolls it back unless it is committed.
class Transaction {
 public:
  /// `mode` follows BEGIN, such as `ISOLATION LEVEL REPEATABLE READ`. Throws Error if the
  /// connection is in a transaction already.
  explicit Transaction(Connection& connection, std::string_view mode = "");
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  /// Throws Refused if it was rolled back instead. After Unavailable, the outcome is unknown.
  void commit();

 private:
  Connection& connection_;
  bool open_ = true;
};

/// Keeps idle connections for the next caller, and opens more as needed. Thread-safe; copies share
/// the connections.
class Pool {
 public:
  /// `take` waits while `most` connections are out. Each new one runs the statements `setup`.
  explicit Pool(std::string url, std::size_t most = 32, std::string setup = "");

  /// It returns to the pool when the last pointer goes, unless it is broken or busy.
  std::shared_ptr<Connection> take() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace interlock::postgres
