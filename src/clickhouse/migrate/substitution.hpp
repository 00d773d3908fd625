#pragma once

#include <string>
#include <string_view>

namespace interlock::clickhouse {

/// Fills in `$NAME`, `${NAME}`, `${NAME:-default}`, `${NAME-default}` and `${NAME?message}` from
/// the environment, as goose does. `$$` and `\$` stand for `$`. Throws Error for any other `${`.
std::string substitute_variables(std::string_view text);

}  // namespace interlock::clickhouse
