#include "data/explain/explainer.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.h"
#include "data/analysis/policy_facts.h"
#include "data/explain/index_advice.h"
#include "data/explain/own_message.h"
#include "data/explain/site_verdicts.h"
#include "data/explain/step_verdicts.h"
#include "data/query/sql/sql.h"
#include "data/schema/access.h"

namespace fanlight::data {
namespace {

Explanation::LeakyFunction describe_leak(const Catalog& catalog, const std::string& name) {
  const auto any_overload = [&](auto has_fault) {
    return std::ranges::any_of(catalog.functions, [&](const auto& entry) {
      return entry.second.name.sql() == name && has_fault(entry.second);
    });
  };
  if (any_overload([](const Function& function) { return function.uses.runs_unseen_code; })) {
    return {name, "it runs dynamic SQL, or has code that Fanlight does not read",
            "write it in SQL or PL/pgSQL, without EXECUTE, cursors or assignments to fields"};
  }
  if (any_overload([](const Function& function) { return function.is_immutable; })) {
    return {name, "it is declared IMMUTABLE, yet its result can change, and a plan would keep it",
            fmt::format("ALTER FUNCTION {} STABLE;", name)};
  }
  return {name, "it may change a setting", "do without set_config, SET and SQL that is passed as text"};
}

std::string_view timer_reason(const Shape& shape, const QueryRoutes& routes,
                              const config::DatabaseConfig& config) {
  if (config.capture == config::CaptureMode::off) return "database.capture is off";
  if (shape.is_opaque) return "it depends on a function or table that cannot be followed";
  return shape.needs_timer(routes) ? "it depends on the clock in a way that cannot be followed" : "";
}

// PostgreSQL's message for a failed statement may quote a row, so only its SQLSTATE is shown.
DataError own_failure(const postgres::DatabaseError& error) {
  if (error.kind == postgres::DatabaseError::Kind::statement)
    return {Fault::internal, error.sqlstate,
            "the database failed a statement with SQLSTATE " + error.sqlstate};
  DataError failure = database_unavailable();
  failure.message = "the database cannot be reached: " + error.message;
  return failure;
}

}  // namespace

Async<Result<Explanation, DataError>> Explainer::explain(postgres::DatabaseSession& session,
                                                         QueryRequest request) {
  CatalogReader reader{catalog_request(config_)};
  auto reading = co_await reader.read(session);
  if (!reading) co_return fail_with(own_failure(reading.error()));
  catalog_ = std::move(reading->catalog);
  const BuiltSchema built = build_schema(config_, catalog_);
  shape_.emplace(std::make_shared<const QueryRequest>(std::move(request)), identity_->role, built.schema,
                 config_.live);
  auto usable =
      shape_->query.and_then([this](const QueryPtr& parsed) { return check_open_to(*parsed, *identity_); });
  if (!usable) {
    if (usable.error().code == "COLLECTION_UNAVAILABLE") add_mends(usable.error(), built.closures);
    co_return fail_with(usable.error());
  }
  routes_ = shape_->find_routes();
  co_await measure_read(session);
  const auto error = co_await plan(session);
  if (error) co_return fail_with(explanation_.cost ? own_failure(*error) : explanation_.cost.error());
  explanation_.identity = *identity_;
  explanation_.database_role = role().name;
  explanation_.why_timer = timer_reason(*shape_, routes_, config_.database);
  explanation_.steps = step_verdicts(*shape_, routes_, catalog_, identity_->role, has_anchors_);
  explanation_.sites = site_verdicts(*shape_, catalog_, has_anchors_);
  describe_reach();
  co_return std::move(explanation_);
}

// Appends what the server would log about a closed collection: why it is closed, and how to fix that.
void Explainer::add_mends(DataError& error, const Closures& closures) const {
  for (const std::string& role : {std::string{}, identity_->role}) {
    if (const auto found = closures.find({shape_->request->path.front(), role}); found != closures.end())
      error.message += "; " + found->second;
  }
}

Async<> Explainer::measure_read(postgres::DatabaseSession& session) {
  for (std::string_view identity_sql = routes_.identity_sql;; identity_sql = {}) {
    QueryRead read{*shape_->query, identity_, {.identity_sql = identity_sql}};
    ReadTransaction transaction{options()};
    read.add_to(transaction);
    postgres::BatchResult result = co_await session.run(transaction.finish());
    const double milliseconds = 1000 * to_seconds(result.took);
    const std::string message = result.error ? own_message(catalog_, *result.error) : "";
    const auto reading = read.interpret(transaction, result);
    if (!reading && reading.error().remedy == ReadFailure::Remedy::no_anchors) continue;
    has_anchors_ =
        reading && reading->identity_values && reading->identity_values->size() <= max_anchor_values;
    if (reading) explanation_.cost = ReadCost{reading->row_count(), reading->total, milliseconds};
    if (!reading) explanation_.cost = fail_with(reading.error().error);
    if (!reading && !message.empty()) explanation_.cost.error().message += ": " + message;
    co_return;
  }
}

Async<std::optional<postgres::DatabaseError>> Explainer::plan(postgres::DatabaseSession& session) {
  if (query().wants_rows) explanation_.statements.push_back(rows_statement(query()));
  if (query().wants_total) explanation_.statements.push_back(count_statement(query()));
  ReadTransaction transaction{options()};
  const auto add = [&](postgres::Statement statement) {
    return transaction.read(*identity_, query(), std::move(statement));
  };
  const postgres::StatementHandle secured =
      add({"select o from pg_catalog.unnest($1::pg_catalog.oid[]) o"
           " where pg_catalog.row_security_active(o)",
           {postgres::oid_array(shape_->tables)}});
  const postgres::StatementHandle storage = add(storage_statement(query()));
  std::vector<postgres::StatementHandle> planned;
  planned.reserve(explanation_.statements.size());
  for (const postgres::Statement& statement : explanation_.statements)
    planned.push_back(add(plan_statement(statement)));

  const postgres::BatchResult result = co_await session.run(transaction.finish());
  if (result.error) co_return result.error;
  for (int row = 0; row < result[secured].size(); ++row)
    secured_.insert(*parse_number<postgres::Oid>(result[secured].text(row, 0)));
  std::vector<Json> plans;
  plans.reserve(planned.size());
  for (const postgres::StatementHandle each : planned)
    plans.push_back(Json::trusted(result[each].text(0, 0)));
  explanation_.missing_indexes = missing_indexes(catalog_, query(), result[storage], plans);
  co_return std::nullopt;
}

const Role& Explainer::role() const { return *find_database_role(catalog_, identity_->role); }

void Explainer::describe_reach() {
  Reach all{.tables = {shape_->tables.begin(), shape_->tables.end()}};
  std::set<std::string> leaky;
  for (const Source* source : sources_of(query())) {
    all.tables.insert(source->reach.views.begin(), source->reach.views.end());
    all.functions.insert(source->reach.functions.begin(), source->reach.functions.end());
    explanation_.cautions.insert(source->cautions.begin(), source->cautions.end());
    leaky.insert(source->reach.leaky_functions.begin(), source->reach.leaky_functions.end());
  }
  const Table& own = query().collection->source->table;
  const auto is_search = [](const Filter* filter) { return filter->op == Operator::text_search; };
  if (!secured_.empty() && std::ranges::any_of(comparisons_of(query()), is_search)) {
    explanation_.cautions.insert(
        "under row-level security PostgreSQL uses no text index, since @@ is not leakproof: filter by an "
        "indexed "
        "column too, such as the tenant's, and search a stored tsvector column so that no row's text is "
        "parsed");
  }
  all.tables.erase(own.oid);
  describe_table(own);
  for (const postgres::Oid oid : all.tables) describe_table(catalog_.tables.at(oid));
  for (const postgres::Oid oid : all.functions) {
    if (const Function& function = catalog_.functions.at(oid); function.is_security_definer)
      explanation_.run_as_owners.push_back(function.name.sql());
  }
  for (const std::string& name : leaky) explanation_.leaky_functions.push_back(describe_leak(catalog_, name));
}

void Explainer::describe_table(const Table& table) {
  Explanation::Dependency dependency{.name = table.sql_name,
                                     .is_view = table.kind == Table::Kind::view,
                                     .is_followed_by_key = table.oid == shape_->keyed_table,
                                     .has_row_security = secured_.contains(table.oid)};
  for (const Policy* policy : policy_facts(catalog_, table, role()).policies)
    dependency.policies.push_back({policy->name, policy->is_permissive, policy->expression});
  if (dependency.is_view && !table.is_security_invoker) explanation_.run_as_owners.push_back(table.sql_name);
  explanation_.dependencies.push_back(std::move(dependency));
}

}  // namespace fanlight::data
