#include <fmt/format.h>
#include <libpq-fe.h>

#include <interlock/postgres.hpp>

#include "support/text.hpp"

namespace interlock::postgres {
namespace {

template <class Number>
Number number_in(const Row& row, int column, const char* kind) {
  if (const auto number = parse_number<Number>(row.view(column))) return *number;
  throw Error{
      fmt::format("expected {} from PostgreSQL, not {}", kind, in_quotes(row.view(column)))};
}

}  // namespace

Parameter::Parameter(std::string_view text) : text_{text} {
  if (text.find('\0') != std::string_view::npos) {
    throw Error{fmt::format("PostgreSQL cannot take the NUL character in {}", in_quotes(text))};
  }
}

Parameter::Parameter(const Bytes& bytes)
    : text_{"\\x" + to_hex({reinterpret_cast<const unsigned char*>(bytes.data.data()),
                            bytes.data.size()})} {}

Parameter::Parameter(double number) : text_{fmt::to_string(number)} {}

void Parameter::append_element(const Parameter& element) {
  std::string& out = *text_;
  if (out.size() > 1) out += ',';
  if (!element.text_) {
    out += "NULL";
    return;
  }
  out += '"';
  for (const char letter : *element.text_) {
    if (letter == '"' || letter == '\\') out += '\\';
    out += letter;
  }
  out += '"';
}

bool Row::is_null(int column) const {
  return PQgetisnull(result_, index_, column) != 0;
}

std::string_view Row::view(int column) const {
  if (is_null(column)) {
    const char* name = PQfname(result_, column);
    throw Error{name != nullptr ? fmt::format("the column {} is NULL", in_quotes(name))
                                : fmt::format("the result has no column {}", column)};
  }
  return {PQgetvalue(result_, index_, column),
          static_cast<std::size_t>(PQgetlength(result_, index_, column))};
}

std::int64_t Row::integer(int column) const {
  return number_in<std::int64_t>(*this, column, "a whole number");
}

double Row::number(int column) const {
  return number_in<double>(*this, column, "a number");
}

std::string Row::bytes(int column) const {
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> data{
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(text(column).c_str()), &size),
      PQfreemem};
  if (!data) throw std::bad_alloc{};
  return {reinterpret_cast<const char*>(data.get()), size};
}

Result::Result(pg_result* result) : result_{result, PQclear} {}

std::size_t Result::size() const {
  return PQntuples(native());
}

Row Result::operator[](std::size_t index) const {
  if (index >= size()) throw Error{fmt::format("the result has no row {}", index)};
  return {native(), static_cast<int>(index)};
}

std::int64_t Result::affected() const {
  return parse_number<std::int64_t>(PQcmdTuples(native())).value_or(0);
}

std::vector<std::string> Result::column_names() const {
  std::vector<std::string> names(PQnfields(native()));
  for (int column = 0; std::string & name : names) name = PQfname(native(), column++);
  return names;
}

}  // namespace interlock::postgres
