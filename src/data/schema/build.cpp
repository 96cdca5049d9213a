#include "data/schema/build.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/crypto.h"
#include "base/json/json_writer.h"
#include "data/analysis/policy_facts.h"
#include "data/analysis/reach.h"
#include "data/schema/access.h"
#include "data/schema/callable.h"
#include "data/schema/fields.h"
#include "data/schema/guards.h"
#include "data/schema/inputs.h"
#include "data/schema/relations.h"
#include "drivers/postgres/time_zone.h"

namespace fanlight::data {
namespace {

constexpr auto misfit_reason = "its settings do not fit its table";

const std::string& configured_table(const config::CollectionConfig& config) {
  return config.table.empty() ? config.name : config.table;
}

std::set<std::string> roles_in_use(const config::DatabaseConfig& config) {
  std::set<std::string> roles{config.allowed_roles.begin(), config.allowed_roles.end()};
  roles.insert(config.role.empty() ? login_role_key : config.role);
  if (!config.anon_role.empty()) roles.insert(config.anon_role);
  return roles;
}

std::set<RuleQuery> rule_queries_in(const config::Config& config) {
  std::set<RuleQuery> queries;
  for (const config::ChannelRule& rule : config.channels) {
    for (const auto* audience : {&rule.subscribe, &rule.publish, &rule.presence}) {
      if (*audience && (*audience)->kind == config::Audience::Kind::sql)
        queries.emplace((*audience)->text, (*audience)->open);
    }
  }
  return queries;
}

// One collection's settings can rename another's relations, so every source's version covers the settings of
// all collections.
std::string settings_digest(const std::vector<config::CollectionConfig>& collections) {
  std::string text;
  for (const config::CollectionConfig& each : collections) {
    text += fmt::format("{}{}{}{}{:d}{}", json_array_of(std::vector{each.name, each.table}),
                        json_array_of(each.key), json_array_of(each.columns), json_array_of(each.hidden),
                        each.open, static_cast<int>(each.naming));
    for (const config::RelationPin& pin : each.relations) text += json_array(pin.name, pin.text());
  }
  return sha256(text);
}

std::string closure_text(const std::vector<Obstacle>& obstacles, const std::string& role) {
  std::vector<std::string> details;
  std::string mends;
  for (const Obstacle& obstacle : obstacles) {
    if (obstacle.role != role || std::ranges::count(details, obstacle.detail) > 0) continue;
    details.push_back(obstacle.detail);
    if (!obstacle.mend.empty()) mends += ' ' + obstacle.mend;
  }
  return fmt::format("{}{}{}", fmt::join(details, "; "), mends.empty() ? "" : closure_mend_opening, mends);
}

class SchemaBuilder {
 public:
  SchemaBuilder(const config::Config& config, const Catalog& catalog)
      : config_{config}, catalog_{catalog}, roles_{roles_in_use(config.database)} {}

  BuiltSchema build() {
    schema_->catalog = std::make_shared<const Catalog>(catalog_);
    for (const config::CollectionConfig& each : config_.collections) add_collection(each);
    std::vector<const Source*> junctions;
    for (const postgres::Oid oid : catalog_.junctions) {
      const auto is_it = [oid](const auto& named) { return named.second == oid; };
      if (std::ranges::none_of(catalog_.named_tables, is_it))
        junctions.push_back(&add_junction(catalog_.tables.at(oid)));
    }
    note_left_out(link_collections(*schema_, config_.collections, junctions));
    for (const std::string& role : roles_) {
      if (auto narrowed = narrow_to_grants(schema_->collections, catalog_, role))
        schema_->narrowed_collections[role] = std::move(*narrowed);
    }
    for (const RuleQuery& query : rule_queries_in(config_)) add_channel_rule(query);
    for (const config::FunctionConfig& each : config_.functions) add_function(each);

    for (const Source& source : schema_->sources) {
      built_.version +=
          fmt::format("{}{}{:d}{:d}{:d}{:d}{:d}", source.version, source.write_rules_guard,
                      source.writes_catch_lock_timeouts, source.has_leaky_writes, source.has_independent_rows,
                      source.table.has_write_hooks, source.table.fires_after_writes);
    }
    for (const auto& [query, source] : schema_->channel_rules)
      built_.version += fmt::format("{}{:d}{}", json_string(query.first), query.second, source.version);
    built_.version += settings_digest_;
    built_.schema = schema_;
    return std::move(built_);
  }

 private:
  void note_left_out(const LinkReport& report) {
    for (const auto& [name, faults] : report.pin_faults) {
      for (const std::string& fault : faults) {
        std::string& warnings = built_.column_warnings[name];
        warnings += (warnings.empty() ? "" : "; ") + fault;
      }
    }
    for (const Source* junction : report.missed_junctions) {
      if (auto closure = junction_closures_.extract(junction->table.oid))
        built_.junction_closures.insert(std::move(closure));
    }
  }

  void add_collection(const config::CollectionConfig& config) {
    Source& source = schema_->sources.emplace_back();
    Collection& collection = schema_->collections[config.name] = {config.name, &source};
    std::vector<Obstacle> obstacles;
    if (const auto found = catalog_.named_tables.find(configured_table(config));
        found != catalog_.named_tables.end()) {
      source.table = catalog_.tables.at(found->second);
      lay_out_and_audit(collection, source, config, obstacles);
    } else {
      obstacles.push_back(
          {"", "its table does not exist",
           fmt::format("the login finds no table or view {}: create it, or set table to its schema.name",
                       postgres::quote_literal(configured_table(config)))});
    }
    close(source, obstacles);
    for (const Obstacle& each : obstacles)
      built_.closures[{config.name, each.role}] = closure_text(obstacles, each.role);
  }

  void lay_out_and_audit(Collection& collection, Source& source, const config::CollectionConfig& config,
                         std::vector<Obstacle>& obstacles) {
    FieldLayout layout = lay_out_fields(collection, config, catalog_, roles_);
    for (std::string& misfit : layout.misfits) obstacles.push_back({"", misfit_reason, std::move(misfit)});
    if (!layout.warnings.empty())
      built_.column_warnings[config.name] = fmt::to_string(fmt::join(layout.warnings, "; "));
    AccessNeeds needs{.roles = roles_, .is_open = config.open};
    for (const Field& field : collection.fields) needs.columns.push_back(field.column->name);
    for (const Field* field : collection.key) needs.required_columns.push_back(field->column->name);
    audit_table(source, needs, obstacles);

    const std::string hidden_guard = and_hidden_stay_hidden(source.table, layout.hidden);
    source.rules_guard += hidden_guard;
    source.write_rules_guard += hidden_guard;
    source.version += hidden_guard;
    built_.hidden_columns.merge(layout.hidden);
  }

  void add_channel_rule(const RuleQuery& query) {
    const Uses& uses = catalog_.queries.at(query.first);
    Source& source = schema_->channel_rules[query];
    std::vector<Obstacle> obstacles;
    AccessAudit access = audit_access(catalog_, uses, {.roles = roles_, .is_open = query.second});
    const bool exposes_unseen_code = access.exposes_unseen_code;
    audit_reads(source, std::move(access), trace_reach(catalog_, uses), obstacles);
    const auto is_unseen = [this](postgres::Oid oid) {
      return catalog_.functions.at(oid).uses.runs_unseen_code;
    };
    source.may_read_unknown_tables =
        query.second || (!exposes_unseen_code && std::ranges::any_of(source.reach.functions, is_unseen));
    close(source, obstacles);
    for (const Obstacle& each : obstacles)
      built_.rule_closures[{query.first, each.role}] = closure_text(obstacles, each.role);
  }

  void add_function(const config::FunctionConfig& config) {
    Callable& callable = schema_->functions[config.name] = {config};
    Source& source = callable.source;
    std::vector<Obstacle> obstacles = resolve_callable(callable, catalog_, schema_->collections);
    if (obstacles.empty()) audit_function(callable, obstacles);
    close(source, obstacles);
    for (const Obstacle& each : obstacles)
      built_.function_closures[{config.name, each.role}] = closure_text(obstacles, each.role);
    built_.version += json_array(config.name, config.function, config.visitors, config.api_keys, config.open,
                                 source.version, source.write_rules_guard);
    for (const Column& column : callable.signature.columns)
      built_.version += column.name + column.type.sql_name;
  }

  void audit_function(Callable& callable, std::vector<Obstacle>& obstacles) const {
    Source& source = callable.source;
    const Uses call{.functions = {callable.signature.function}};
    AccessAudit access = audit_access(catalog_, call, {.roles = roles_, .is_open = callable.config.open});
    if (access.exposes_unseen_code && !callable.config.open) {
      obstacles.push_back(
          {"", "row-level security may not protect what it reads",
           "it runs dynamic SQL or other code that cannot be analysed, so only open = true can "
           "serve it"});
    }
    TracedReach traced = trace_reach(catalog_, call, Traced::writes);
    // A trigger or a default may record session_user, so there only a comparison counts.
    traced.reach.reads_login = trace_reach(catalog_, call).reach.reads_login;
    audit_reads(source, std::move(access), std::move(traced), obstacles);
    note_write_rules(source, source.reach);
    audit_time_zone(callable.sql_name, callable.signature.columns, obstacles);
    for (const Signature::Argument& each : callable.signature.arguments)
      audit_time_zone(callable.sql_name, {each.column}, obstacles);
  }

  void note_write_rules(Source& source, const Reach& written) const {
    source.has_leaky_writes = !written.leaky_functions.empty();
    source.writes_catch_lock_timeouts = written.may_catch_lock_timeouts;
    source.write_rules_guard = write_rules_guard(catalog_, written, source.table);
  }

  const Source& add_junction(const Table& table) {
    Source& source = schema_->sources.emplace_back(Source{table});
    AccessNeeds needs{roles_};
    for (const ForeignKey& key : table.foreign_keys) {
      const auto holds_key = [&key](const std::set<std::string>& unique) {
        return std::ranges::all_of(key.columns,
                                   [&unique](const std::string& name) { return unique.contains(name); });
      };
      if (std::ranges::any_of(table.unique_keys, holds_key))
        needs.columns.insert(needs.columns.end(), key.columns.begin(), key.columns.end());
    }
    needs.required_columns = needs.columns;
    std::vector<Obstacle> obstacles;
    audit_table(source, needs, obstacles);
    close(source, obstacles);
    if (source.closed_to_roles.size() == roles_.size())
      source.closed_because = source.closed_to_roles.begin()->second;
    if (!source.closed_because.empty()) {
      const bool is_for_all = std::ranges::count(obstacles, "", &Obstacle::role) > 0;
      junction_closures_[table.oid] = closure_text(obstacles, is_for_all ? "" : obstacles.front().role);
    }
    return source;
  }

  // The one check of everything that is read as a user: collections, junctions and channel rules.
  void audit_reads(Source& source, AccessAudit access, TracedReach traced,
                   std::vector<Obstacle>& obstacles) const {
    obstacles.insert(obstacles.end(), access.obstacles.begin(), access.obstacles.end());
    source.guard = std::move(access.guard);
    source.reach = std::move(traced.reach);
    source.cautions = input_cautions(catalog_, config_.auth, source.reach);
    source.rules_guard = rules_guard(catalog_, source.reach, source.table);
    for (const postgres::Oid oid : tables_behind(source)) {
      const std::set<postgres::Oid>& descendants = catalog_.tables.at(oid).descendants;
      source.stored_in.insert(oid);
      source.stored_in.insert(descendants.begin(), descendants.end());
    }
    audit_time_zone(tables_behind(source), obstacles);
    audit_login(source.reach, obstacles);
    for (const std::string& key : roles_) {
      if (const Role* role = find_database_role(catalog_, key)) traced.digest += role->digest;
    }
    source.version = to_hex(sha256(traced.digest + settings_digest_));
  }

  void audit_table(Source& source, const AccessNeeds& needs, std::vector<Obstacle>& obstacles) const {
    const Table& table = source.table;
    audit_reads(source, audit_access(catalog_, table, needs), trace_reach(catalog_, table), obstacles);
    for (const std::string& key : roles_) {
      if (const Role* role = find_database_role(catalog_, key))
        source.facts_by_role[key] = policy_facts(catalog_, table, *role);
    }
    source.login_sees_all = sees_every_row(table, *find_database_role(catalog_, login_role_key));
    source.version += fmt::format("{:d}{:d}", source.login_sees_all, catalog_.has_policy_texts);

    const Reach written = trace_reach(catalog_, table, Traced::writes).reach;
    audit_time_zone(written.tables, obstacles);
    // A trigger or a default may record session_user, so there only a comparison counts.
    audit_login({.compared_logins = written.compared_logins}, obstacles);
    const Reach of_policies = trace_reach(catalog_, table.write_policy_uses).reach;
    audit_login(of_policies, obstacles);
    source.cautions.merge(input_cautions(catalog_, config_.auth, of_policies));
    source.has_independent_rows = has_independent_rows(catalog_, table, written);
    note_write_rules(source, written);
  }

  void audit_login(const Reach& reach, std::vector<Obstacle>& obstacles) const {
    if (auto obstacle = obstacle_of_login(catalog_, reach)) obstacles.push_back(std::move(*obstacle));
  }

  void audit_time_zone(const std::set<postgres::Oid>& tables, std::vector<Obstacle>& obstacles) const {
    for (const size_t before = obstacles.size(); const postgres::Oid oid : tables) {
      const Table& table = catalog_.tables.at(oid);
      if (obstacles.size() == before) audit_time_zone(table.sql_name, table.columns, obstacles);
    }
  }

  void audit_time_zone(const std::string& owner, const std::vector<Column>& columns,
                       std::vector<Obstacle>& obstacles) const {
    if (catalog_.is_in_utc || !config_.database.time_zone.empty()) return;
    const auto column =
        std::ranges::find_if(columns, [](const Column& each) { return each.type.holds_timestamp; });
    if (column == columns.end()) return;
    obstacles.push_back(
        {"", "database.time_zone must say which zone its timestamps are in",
         postgres::unknown_zone_advice(owner + '.' + postgres::quote_identifier(column->name))});
  }

  static void close(Source& source, const std::vector<Obstacle>& obstacles) {
    for (const Obstacle& obstacle : obstacles) {
      std::string& reason =
          obstacle.role.empty() ? source.closed_because : source.closed_to_roles[obstacle.role];
      if (reason.empty()) reason = obstacle.reason;
      source.version += to_hex(sha256(obstacle.role + obstacle.detail));
    }
  }

  const config::Config& config_;
  const Catalog& catalog_;
  std::set<std::string> roles_;
  std::shared_ptr<Schema> schema_ = std::make_shared<Schema>();
  std::string settings_digest_ = settings_digest(config_.collections);
  std::map<postgres::Oid, std::string> junction_closures_;
  BuiltSchema built_;
};

}  // namespace

CatalogRequest catalog_request(const config::Config& config) {
  CatalogRequest request{.roles = roles_in_use(config.database), .time_zone = config.database.time_zone};
  request.roles.erase(login_role_key);
  for (const config::CollectionConfig& collection : config.collections) {
    request.tables.insert(configured_table(collection));
    request.wants_hidden_columns |= !collection.hidden.empty();
  }
  for (const RuleQuery& query : rule_queries_in(config)) request.queries.insert(query.first);
  for (const config::FunctionConfig& each : config.functions)
    request.functions.insert(configured_function(each));
  return request;
}

BuiltSchema build_schema(const config::Config& config, const Catalog& catalog) {
  return SchemaBuilder{config, catalog}.build();
}

}  // namespace fanlight::data
