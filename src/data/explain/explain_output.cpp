#include "data/explain/explain_output.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/json/json_writer.h"
#include "base/text.h"

namespace fanlight::data {
namespace {

class Report {
 public:
  void section(std::string_view title) { text.append(text.empty() ? "" : "\n\n").append(title); }

  template <class... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    text += "\n  " + escape_controls(fmt::format(format, std::forward<Values>(values)...));
  }

  std::string text;
};

void report_identity(Report& report, const Explanation& explanation) {
  const identity::SqlIdentity& identity = explanation.identity;
  report.section("Identity");
  report.line("{}, as the database role {}", identity.uid.empty() ? "a visitor" : "user " + identity.uid,
              explanation.database_role);
  report.line("roles: {}", identity.roles.empty() ? "none" : identity.roles);
  report.line("claims: {}", identity.with_token_claims(identity.request_claims));
  for (const std::string& caution : explanation.cautions) report.line("warning: {}", caution);
}

void report_read(Report& report, const Explanation& explanation) {
  report.section("SQL");
  for (const postgres::Statement& statement : explanation.statements) {
    report.line("{}", statement.sql);
    for (size_t number = 0; const postgres::Parameter& parameter : statement.parameters)
      report.line("  ${} = {}", ++number, parameter ? postgres::quote_literal(*parameter) : "NULL");
  }
  report.section("Result");
  const auto& cost = explanation.cost;
  if (!cost) return report.line("the read failed: {}", cost.error().message);
  report.line("{} {}{}, read in {:.1f} ms", cost->rows, cost->rows == 1 ? "row" : "rows",
              cost->total ? fmt::format(" of {}", *cost->total) : "", cost->milliseconds);
}

void report_policies(Report& report, const Explanation& explanation) {
  report.section("Policies");
  for (const Explanation::Dependency& table : explanation.dependencies) {
    if (table.is_view) {
      report.line("{}: a view, whose tables' policies apply", table.name);
    } else if (!table.has_row_security) {
      report.line("{}: no row-level security binds this role, so no policy applies", table.name);
    } else if (std::ranges::none_of(table.policies, &Explanation::Rule::is_permissive)) {
      report.line("{}: no permissive policy applies to this role, so it sees no row", table.name);
    } else {
      report.line("{}:", table.name);
    }
    for (const Explanation::Rule& policy : table.policies) {
      report.line("  {}{}", policy.name, policy.is_permissive ? "" : " (restrictive)");
      // PostgreSQL prints a subquery on several lines.
      for (const std::string_view part : split(policy.expression, '\n')) report.line("    {}", part);
    }
  }
  for (const std::string& name : explanation.run_as_owners)
    report.line("{} runs as its owner, whose policies apply inside it", name);
}

void report_upkeep(Report& report, const Explanation& explanation) {
  report.section("Depends on");
  for (const Explanation::Dependency& table : explanation.dependencies) {
    if (table.is_view) continue;
    report.line("{}: {}", table.name,
                table.is_followed_by_key ? "followed row by row"
                                         : "a change that concerns the query means a full read");
  }
  report.line("timer: {}", explanation.why_timer.empty()
                               ? "not needed"
                               : "every live.recheck_interval, because " + explanation.why_timer);
  report.section("Steps");
  for (const Explanation::Step& step : explanation.steps) {
    report.line("{:<5}  {:<3}  {}", step.name, step.serves ? "yes" : "no", step.detail);
    if (!step.mend.empty()) report.line("{:12}to mend it: {}", "", step.mend);
  }
}

void report_sites(Report& report, const Explanation& explanation) {
  report.section("Read sites, and whom a change there concerns");
  for (const Explanation::Site& site : explanation.sites) {
    report.line("{}{}{}", site.table,
                site.columns.empty() ? "" : fmt::format(" ({})", fmt::join(site.columns, ", ")),
                site.within.empty() ? "" : ", in " + site.within);
    for (const std::string& route : site.routes) report.line("  {}", route);
    if (!site.obstacle.empty())
      report.line("  {}: {}", site.routes.empty() ? "everyone" : "wider than needed", site.obstacle);
    if (!site.mend.empty()) report.line("  to mend it: {}", site.mend);
  }
}

void report_advice(Report& report, const Explanation& explanation) {
  if (!explanation.leaky_functions.empty())
    report.section("Leaky functions, for which plans and settings are discarded between users");
  for (const Explanation::LeakyFunction& function : explanation.leaky_functions) {
    report.line("{}: {}", function.name, function.cause);
    report.line("  to mend it: {}", function.mend);
  }
  report.section("Missing indexes");
  if (explanation.missing_indexes.empty()) report.line("none");
  for (const std::string& statement : explanation.missing_indexes) report.line("{}", statement);
}

JsonText result_json(const Result<ReadCost, DataError>& cost) {
  if (!cost)
    return json_object("error", json_object("code", cost.error().code, "message", cost.error().message));
  return json_object("rows", cost->rows, "total", cost->total, "milliseconds",
                     std::round(cost->milliseconds * 1000) / 1000);
}

JsonText dependency_json(const Explanation::Dependency& table) {
  const auto policy = [](const Explanation::Rule& each) {
    return json_object("name", each.name, "permissive", each.is_permissive, "using", each.expression);
  };
  return json_object("name", table.name, "view", table.is_view, "followedByKey", table.is_followed_by_key,
                     "rowSecurity", table.has_row_security, "policies",
                     json_array_of(table.policies, policy));
}

JsonText site_json(const Explanation::Site& site) {
  return json_object("table", site.table, "within", null_if_empty(site.within), "columns",
                     json_array_of(site.columns), "routes", site.routes, "obstacle",
                     null_if_empty(site.obstacle), "mend", null_if_empty(site.mend));
}

}  // namespace

std::string explanation_text(const Explanation& explanation) {
  Report report;
  for (const auto part :
       {report_identity, report_read, report_policies, report_upkeep, report_sites, report_advice})
    part(report, explanation);
  return std::move(report.text);
}

std::string explanation_json(const Explanation& explanation) {
  const identity::SqlIdentity& identity = explanation.identity;
  const auto statement = [](const postgres::Statement& each) {
    return json_object("sql", each.sql, "parameters", each.parameters);
  };
  const auto step = [](const Explanation::Step& each) {
    return json_object("name", each.name, "serves", each.serves, "detail", each.detail, "mend",
                       null_if_empty(each.mend));
  };
  const auto leak = [](const Explanation::LeakyFunction& each) {
    return json_object("name", each.name, "cause", each.cause, "mend", each.mend);
  };
  return json_object(
      "identity",
      json_object("user", null_if_empty(identity.uid), "databaseRole", explanation.database_role, "roles",
                  Json::trusted(identity.app_claims)["roles"], "claims",
                  raw_json(identity.with_token_claims(identity.request_claims))),
      "warnings", json_array_of(explanation.cautions), "statements",
      json_array_of(explanation.statements, statement), "result", result_json(explanation.cost), "tables",
      json_array_of(explanation.dependencies, dependency_json), "runAsOwner", explanation.run_as_owners,
      "timer", null_if_empty(explanation.why_timer), "steps", json_array_of(explanation.steps, step), "sites",
      json_array_of(explanation.sites, site_json), "leakyFunctions",
      json_array_of(explanation.leaky_functions, leak), "missingIndexes", explanation.missing_indexes);
}

}  // namespace fanlight::data
