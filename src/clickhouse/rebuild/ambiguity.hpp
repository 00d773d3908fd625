#pragma once

#include <functional>
#include <string>

#include "clickhouse/rebuild/rebuild_plan.hpp"

namespace interlock::clickhouse::rebuild {

/// The table that stands for a view's source.
using SourceOf = std::function<std::string(const View&)>;

/// The rows that all of a stage's views give its target, before any merge.
std::string stage_rows(const Stage& stage, const SourceOf& source_of);

/// Throws Unfit if the order of these particular rows decides anything: where `any()`, a label or
/// a join picks one of several values, or where rows with the highest version differ.
void check_ambiguity(const Client& client, const Stage& stage, const SourceOf& source_of);

}  // namespace interlock::clickhouse::rebuild
