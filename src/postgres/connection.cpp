#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <libpq-fe.h>

#include <interlock/postgres.hpp>

#include "support/random.hpp"
#include "support/text.hpp"

namespace interlock::postgres {
namespace {

std::string_view or_empty(const char* text) {
  return text != nullptr ? text : "";
}

std::string first_line(const char* message) {
  const std::string_view text = or_empty(message);
  return std::string{text.substr(0, text.find('\n'))};
}

/// libpq's own messages quote the URL, or a piece of a password that it took for something else.
void require_readable(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options{
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree};
  bool readable = options != nullptr;
  for (const auto* option = options.get(); readable && option->keyword != nullptr; ++option) {
    const std::string_view key = option->keyword;
    const std::string_view value = or_empty(option->val);
    if (key == "host" || key == "dbname") readable = value.find('@') == std::string_view::npos;
    if (key == "port") readable = value.find_first_not_of("0123456789,") == std::string_view::npos;
  }
  if (readable) return;
  throw ConfigError{
      "the PostgreSQL URL must look like postgres://user:password@host:5432/database, with "
      "special characters percent-encoded"};
}

pg_conn* connect(const std::string& url) {
  // libpq would take that for whichever database is its default on this host.
  if (url.empty()) throw ConfigError{"the PostgreSQL URL is empty: set DATABASE_URL"};
  require_readable(url);
  // The URL comes last, so that it overrides these. A silent peer counts as gone within a minute.
  constexpr std::array<const char*, 9> keys{
      "connect_timeout",  "keepalives_idle", "keepalives_interval",       "keepalives_count",
      "tcp_user_timeout", "client_encoding", "fallback_application_name", "dbname"};
  const std::array<const char*, 9> values{"10",    "30",   "10",        "3",
                                          "60000", "UTF8", "interlock", url.c_str()};
  return PQconnectdbParams(keys.data(), values.data(), 1);
}

std::vector<const char*> pointers_to(std::span<const Parameter> parameters) {
  std::vector<const char*> pointers(parameters.size());
  std::ranges::transform(parameters, pointers.begin(), &Parameter::c_str);
  return pointers;
}

std::string escaped(decltype(PQescapeLiteral)* escape, pg_conn* connection, std::string_view text) {
  const std::unique_ptr<char, void (*)(void*)> quoted{
      escape(connection, Parameter{text}.c_str(), text.size()), PQfreemem};
  if (!quoted) throw Error{fmt::format("{} is not valid text for PostgreSQL", in_quotes(text))};
  return quoted.get();
}

}  // namespace

Connection::Connection(const std::string& url) : connection_{connect(url), PQfinish} {
  if (PQstatus(native()) != CONNECTION_OK) {
    throw Unavailable{"cannot connect to PostgreSQL: " + first_line(PQerrorMessage(native()))};
  }
  PQsetNoticeProcessor(native(), [](void*, const char*) {}, nullptr);
}

Connection::Connection(pg_conn* borrowed) : connection_{borrowed, [](pg_conn*) {}} {}

Result Connection::checked(pg_result* result) const {
  Result owned{result};
  const ExecStatusType status = PQresultStatus(result);
  if (status != PGRES_FATAL_ERROR && status != PGRES_BAD_RESPONSE) return owned;
  const auto field = [&](int code) { return or_empty(PQresultErrorField(result, code)); };
  const std::string_view sqlstate = field(PG_DIAG_SQLSTATE);
  std::string cause = sqlstate.empty() ? first_line(PQerrorMessage(native()))
                                       : std::string{field(PG_DIAG_MESSAGE_PRIMARY)};
  if (PQstatus(native()) != CONNECTION_OK || field(PG_DIAG_SEVERITY_NONLOCALIZED) == "FATAL") {
    throw Unavailable{fmt::format("lost PostgreSQL at {}: {}", describe(), cause)};
  }
  if (const std::string_view detail = field(PG_DIAG_MESSAGE_DETAIL); !detail.empty()) {
    cause += fmt::format(" ({})", first_characters(detail, 300));
  }
  throw Refused{"PostgreSQL refused a statement: " + cause, sqlstate};
}

Result Connection::execute(const std::string& sql, std::span<const Parameter> parameters) {
  return checked(PQexecParams(native(), sql.c_str(), static_cast<int>(parameters.size()), nullptr,
                              pointers_to(parameters).data(), nullptr, nullptr, 0));
}

Result Connection::execute_prepared(const std::string& sql, std::span<const Parameter> parameters) {
  auto known = statement_names_.find(sql);
  if (known == statement_names_.end()) {
    // Random, because several of these objects may borrow one connection.
    const std::string name = "interlock_" + random_hex(8);
    checked(PQprepare(native(), name.c_str(), sql.c_str(), 0, nullptr));
    known = statement_names_.emplace(sql, name).first;
  }
  return checked(PQexecPrepared(native(), known->second.c_str(),
                                static_cast<int>(parameters.size()), pointers_to(parameters).data(),
                                nullptr, nullptr, 0));
}

Result Connection::script(const std::string& sql) {
  return checked(PQexec(native(), sql.c_str()));
}

void Connection::begin_copy_out(const std::string& sql) {
  if (PQresultStatus(query(sql).native()) != PGRES_COPY_OUT) {
    throw Error{"expected a COPY ... TO STDOUT statement"};
  }
}

std::optional<std::string_view> Connection::next_copied() {
  char* data = nullptr;
  const int size = PQgetCopyData(native(), &data, 0);
  copied_ = {data, PQfreemem};
  if (size >= 0) return std::string_view{data, static_cast<std::size_t>(size)};
  finish_copy();
  return std::nullopt;
}

std::int64_t Connection::copy_in(const std::string& sql, const std::function<std::string()>& next) {
  if (PQresultStatus(query(sql).native()) != PGRES_COPY_IN) {
    throw Error{"expected a COPY ... FROM STDIN statement"};
  }
  try {
    for (std::string data = next(); !data.empty(); data = next()) {
      if (PQputCopyData(native(), data.data(), static_cast<int>(data.size())) < 0) break;
    }
  } catch (...) {
    PQputCopyEnd(native(), "the source of the rows failed");
    while (pg_result* result = PQgetResult(native())) PQclear(result);
    throw;
  }
  PQputCopyEnd(native(), nullptr);
  return finish_copy().affected();
}

Result Connection::finish_copy() {
  pg_result* outcome = PQgetResult(native());
  while (PQstatus(native()) == CONNECTION_OK) {
    pg_result* rest = PQgetResult(native());
    if (rest == nullptr) break;
    PQclear(rest);
  }
  return checked(outcome);
}

std::string Connection::identifier(std::string_view name) const {
  const std::size_t dot = name.find('.');
  if (dot == std::string_view::npos) return escaped(PQescapeIdentifier, native(), name);
  return identifier(name.substr(0, dot)) + '.' + identifier(name.substr(dot + 1));
}

std::string Connection::literal(std::string_view text) const {
  return escaped(PQescapeLiteral, native(), text);
}

bool Connection::in_transaction() const {
  const PGTransactionStatusType status = PQtransactionStatus(native());
  return status == PQTRANS_INTRANS || status == PQTRANS_INERROR;
}

bool Connection::is_idle() const {
  return PQtransactionStatus(native()) == PQTRANS_IDLE;
}

std::string Connection::describe() const {
  return fmt::format("{}:{}/{}", or_empty(PQhost(native())), or_empty(PQport(native())),
                     or_empty(PQdb(native())));
}

Transaction::Transaction(Connection& connection, std::string_view mode) : connection_{connection} {
  if (connection.in_transaction()) throw Error{"cannot begin a transaction inside another"};
  connection.script(fmt::format("BEGIN {}", mode));
}

Transaction::~Transaction() {
  if (open_ && connection_.in_transaction()) PQclear(PQexec(connection_.native(), "ROLLBACK"));
}

void Transaction::commit() {
  open_ = false;
  if (std::string_view{PQcmdStatus(connection_.script("COMMIT").native())} != "COMMIT") {
    throw Refused{"PostgreSQL rolled the transaction back, because a statement in it had failed",
                  "25P02"};
  }
}

}  // namespace interlock::postgres
