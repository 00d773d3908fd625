#include "clickhouse/rebuild/rebuild_plan.hpp"

#include <algorithm>

#include "clickhouse/rebuild/split_key.hpp"
#include "clickhouse/rebuild/unfit.hpp"
#include "support/text.hpp"

namespace interlock::clickhouse::rebuild {
namespace {

std::string normalized(const Client& client, const std::string& query) {
  const std::vector<Statement> statements = split_statements(query);
  if (statements.size() != 1 || (statements[0].verb != "select" && statements[0].verb != "with")) {
    throw Error{"a view's new query must be one SELECT"};
  }
  return client
      .select({fmt::format("SELECT formatQuerySingleLine({})", quote_string(statements[0].sql))})[0]
      .text(0);
}

/// What no view shows by itself.
void check_together(const Plan& plan, const Stage& stage) {
  for (const View& view : stage.views) {
    for (const auto& [name, is_final] : view.shape.lookups) {
      const auto is_named = [&](const TableName& table) { return table.text() == name; };
      if (std::ranges::any_of(plan.stages, is_named, &Stage::name) ||
          std::ranges::any_of(stage.views, is_named,
                              [](const View& each) { return each.source.table.name; })) {
        refuse("{} looks rows up in {}, so its result depends on which insert came first",
               view.name.text(), name);
      }
    }
  }
  for (const LayoutColumn& column : stage.target.columns) {
    const bool chooses = column.role == LayoutColumn::Role::state && column.aggregate &&
                         column.aggregate->kind == Aggregate::Kind::choice;
    const auto fills = [&](const View& view) { return view.shape.outputs.contains(column.name); };
    if (chooses && std::ranges::count_if(stage.views, fills) > 1) {
      refuse("several views fill the {}() column {}, so their rows could tie unnoticed",
             column.function, column.name);
    }
  }
}

void add_stage(const Client& client, Plan& plan, const ViewGraph& graph,
               const ViewGraph::Target& target) {
  Stage stage{Layout::read(client, target.table)};
  for (const auto& [view, table] : target.edges) {
    const bool is_own = view.name == plan.view;
    if (is_own) plan.stored_query = view.select;
    try {
      Layout source = Layout::read(client, table);
      stage.views.push_back(
          View::inspect(client, view, is_own ? plan.scope.query.value_or(view.select) : view.select,
                        source, stage.target));
      if (!graph.is_target(table.name) &&
          std::ranges::count(plan.source_names(), table.name) == 0) {
        plan.sources.push_back(std::move(source));
      }
    } catch (const Unfit& cause) {
      if (is_own) throw;
      refuse("it goes together with the view {}, and for that one, {}", view.name.text(),
             cause.what());
    }
  }
  plan.stages.push_back(std::move(stage));
}

void require_single_server(const Layout& layout) {
  if (!layout.is_replicated) return;
  refuse("{} has the engine {}, and replicated tables can only be verified",
         layout.table.name.text(), layout.table.engine);
}

bool has_window(const Client& client, const Table& table) {
  constexpr std::string_view window = "non_replicated_deduplication_window";
  if (const auto own = table.setting(window)) return *own > 0;
  const Query usual{"SELECT value FROM system.merge_tree_settings WHERE name = " +
                    quote_string(window)};
  return client.select(usual)[0].integer(0) > 0;
}

}  // namespace

Plan Plan::judge(const Client& client, const Options& options, Scope scope) {
  if (scope.query) scope.query = normalized(client, *scope.query);
  const ViewGraph graph = ViewGraph::read(client, scope);
  const std::string database = client.select({"SELECT currentDatabase()"})[0].text(0);
  Plan plan{.scope = scope, .view = {database, scope.view}, .fingerprint = graph.fingerprint};
  for (const ViewGraph::Target& target : graph.targets) {
    const bool is_dependent = !plan.stages.empty();
    try {
      if (const auto sync = sync_into(options, target.table.name, database)) {
        refuse("the sync {} writes to {} too", *sync, target.table.name.text());
      }
      add_stage(client, plan, graph, target);
    } catch (const Unfit& cause) {
      if (!is_dependent) throw;
      refuse("{}. --skip-dependents leaves {} as it is", cause.what(), target.table.name.text());
    }
  }
  for (const Stage& stage : plan.stages) check_together(plan, stage);
  if (scope.query && !plan.own_view().ignored.empty()) {
    refuse("the query returns {}, which {} does not take; add it in a migration first",
           in_quotes(plan.own_view().ignored.front()), plan.stages.front().name().text());
  }
  return plan;
}

Plan Plan::for_rebuild(const Site& site, const Client& client, Scope scope) {
  const Topology topology = site.topology();
  if (topology.is_balanced() || topology.kind != Topology::Kind::plain) {
    refuse(
        "the URL leads to several servers or to a replicated database, where views can only be "
        "verified");
  }
  Plan plan = judge(client, site.options, std::move(scope));
  for (Layout& source : plan.sources) {
    require_single_server(source);
    source.deduplicates = has_window(client, source.table);
  }
  for (Stage& stage : plan.stages) {
    require_single_server(stage.target);
    if (stage.target.table.uuid.starts_with("00000000-0000")) {
      refuse("the database {} is not Atomic, so tables cannot be exchanged", stage.name().database);
    }
    stage.target.deduplicates = has_window(client, stage.target.table);
    for (const View& view : stage.views) {
      SplitKey::of(client, view.source, options_of(site.options, view.name.name).key);
    }
  }
  return plan;
}

bool Plan::is_current(const Client& client) const {
  return ViewGraph::read(client, scope).fingerprint == fingerprint;
}

bool Plan::is_target(const TableName& table) const {
  return std::ranges::count(stages, table, &Stage::name) > 0;
}

std::vector<TableName> Plan::source_names() const {
  std::vector<TableName> names;
  names.reserve(sources.size());
  for (const Layout& source : sources) names.push_back(source.table.name);
  return names;
}

const View& Plan::own_view() const {
  return *std::ranges::find(stages.front().views, view, &View::name);
}

std::optional<std::string> sync_into(const Options& options, const TableName& table,
                                     const std::string& database) {
  for (const auto& [name, sync] : options.syncs) {
    TableName written = TableName::parse(sync.table);
    if (written.database.empty()) written.database = database;
    if (written == table) return name;
  }
  return std::nullopt;
}

ViewOptions options_of(const Options& options, const std::string& view,
                       const ViewOptions& otherwise) {
  const auto found = options.views.find(view);
  return found == options.views.end() ? otherwise : found->second;
}

}  // namespace interlock::clickhouse::rebuild
