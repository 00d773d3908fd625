#include "clickhouse/rebuild/value_type.hpp"

#include <algorithm>

#include "clickhouse/rebuild/sql_text.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

/// The digits after the point of a Decimal or a DateTime64. A date has fewer than none.
int scale_of(const ValueType& type) {
  if (type.name == "Decimal") return parse_number<int>(type.arguments.at(1)).value_or(0);
  if (type.name == "DateTime64") return parse_number<int>(type.arguments.at(0)).value_or(0);
  return type.is_time() && type.name != "DateTime" ? -1 : 0;
}

bool keeps_element_as(const std::string& from, const std::string& to) {
  // Named elements are matched by their names, and not by their order.
  const auto is_named = [](const std::string& text) {
    return Call::parse(text).length != tokenize(text).size();
  };
  if (is_named(from) || is_named(to)) return from == to;
  const ValueType before = ValueType::parse(from);
  const ValueType after = ValueType::parse(to);
  return before.is_nullable == after.is_nullable && before.keeps_values_as(after);
}

}  // namespace

ValueType ValueType::parse(std::string_view text) {
  Call call = Call::parse(text);
  bool is_nullable = false;
  while (!call.arguments.empty() && (call.name == "Nullable" || call.name == "LowCardinality" ||
                                     call.name == "SimpleAggregateFunction")) {
    is_nullable |= call.name == "Nullable";
    call = Call::parse(call.arguments.back());
  }
  return {std::move(call.name), std::move(call.arguments), is_nullable};
}

int ValueType::bits() const {
  if (!is_unsigned() && !name.starts_with("Int")) return 0;
  return parse_number<int>(std::string_view{name}.substr(is_unsigned() ? 4 : 3)).value_or(0);
}

bool ValueType::starts_at_default() const {
  return is_unsigned() || name == "Bool" || name == "String" || name == "Date" ||
         name == "DateTime";
}

bool ValueType::keeps_values_as(const ValueType& to) const {
  if (name == to.name && (arguments == to.arguments || name == "AggregateFunction")) return true;
  if (name == to.name && (name == "Tuple" || name == "Array")) {
    return std::ranges::equal(arguments, to.arguments, keeps_element_as);
  }
  if (is_time() && to.is_time()) return scale_of(to) >= scale_of(*this);
  if (name == "DateTime") return ValueType{"UInt32", {}}.keeps_values_as(to);
  if (name == "Decimal" && to.name == name) return scale_of(to) >= scale_of(*this);
  if (!is_integer() || !to.is_integer()) return is_float() && to.name == "Float64";
  return is_unsigned() == to.is_unsigned() ? to.bits() >= bits()
                                           : is_unsigned() && to.bits() > bits();
}

bool ValueType::keeps_order_as(const ValueType& to) const {
  return keeps_values_as(to) || (is_time() && to.is_time()) || (is_number() && to.is_float());
}

bool ValueType::keeps_sums_as(const ValueType& to, const ValueType& column) const {
  if (to.is_float()) return is_number();
  if (to.name == "Decimal") return is_integer() || keeps_values_as(to);
  // Bits that are cut off are harmless where the column has no room for them either.
  const int needed = column.is_integer() ? std::min(bits(), column.bits()) : bits();
  return is_integer() && to.bits() >= needed;
}

}  // namespace interlock::clickhouse::rebuild
