#include "data/explain/explain_output.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/json.h"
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
  report.line("claims: {}", identity.request_claims);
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
                table.is_followed_by_key ? "followed row by row" : "any change means a full read");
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

std::string json_or_null(const std::string& text) { return text.empty() ? "null" : json_string(text); }

std::string as_json(const postgres::Parameter& parameter) {
  return parameter ? json_string(*parameter) : "null";
}
std::string as_json(const postgres::Statement& statement);
std::string as_json(const Explanation::Dependency& table);

std::string as_json(const Explanation::Rule& policy) {
  return fmt::format(R"({{"name":{},"permissive":{},"using":{}}})", json_string(policy.name),
                     policy.is_permissive, json_string(policy.expression));
}

std::string as_json(const Explanation::Step& step) {
  return fmt::format(R"({{"name":{},"serves":{},"detail":{},"mend":{}}})", json_string(step.name),
                     step.serves, json_string(step.detail), json_or_null(step.mend));
}

std::string as_json(const Explanation::LeakyFunction& function) {
  return fmt::format(R"({{"name":{},"cause":{},"mend":{}}})", json_string(function.name),
                     json_string(function.cause), json_string(function.mend));
}

std::string as_json(const Result<ReadCost, DataError>& cost) {
  if (!cost) {
    return fmt::format(R"({{"error":{{"code":{},"message":{}}}}})", json_string(cost.error().code),
                       json_string(cost.error().message));
  }
  return fmt::format(R"({{"rows":{},"total":{},"milliseconds":{:.3f}}})", cost->rows,
                     cost->total ? fmt::to_string(*cost->total) : "null", cost->milliseconds);
}

template <class Item>
std::string as_json(const std::vector<Item>& items) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Item& item : items) texts.push_back(as_json(item));
  return fmt::format("[{}]", fmt::join(texts, ","));
}

std::string as_json(const postgres::Statement& statement) {
  return fmt::format(R"({{"sql":{},"parameters":{}}})", json_string(statement.sql),
                     as_json(statement.parameters));
}

std::string as_json(const Explanation::Dependency& table) {
  return fmt::format(R"({{"name":{},"view":{},"followedByKey":{},"rowSecurity":{},"policies":{}}})",
                     json_string(table.name), table.is_view, table.is_followed_by_key, table.has_row_security,
                     as_json(table.policies));
}

}  // namespace

std::string explanation_text(const Explanation& explanation) {
  Report report;
  for (const auto part : {report_identity, report_read, report_policies, report_upkeep, report_advice})
    part(report, explanation);
  return std::move(report.text);
}

std::string explanation_json(const Explanation& explanation) {
  const identity::SqlIdentity& identity = explanation.identity;
  return fmt::format(
      R"({{"identity":{{"user":{},"databaseRole":{},"roles":{},"claims":{}}},"statements":{},"result":{},)"
      R"("tables":{},"runAsOwner":{},"timer":{},"steps":{},"leakyFunctions":{},"missingIndexes":{}}})",
      json_or_null(identity.uid), json_string(explanation.database_role),
      Json::trusted(identity.app_claims)["roles"].raw(), identity.request_claims,
      as_json(explanation.statements), as_json(explanation.cost), as_json(explanation.dependencies),
      json_string_array(explanation.run_as_owners), json_or_null(explanation.why_timer),
      as_json(explanation.steps), as_json(explanation.leaky_functions),
      json_string_array(explanation.missing_indexes));
}

}  // namespace fanlight::data
