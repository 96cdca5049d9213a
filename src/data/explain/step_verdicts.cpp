#include "data/explain/step_verdicts.h"

#include <algorithm>

#include <fmt/format.h>

#include "data/schema/access.h"

namespace fanlight::data {
namespace {

std::string how_to_let_login_see(const Table& table, const Catalog& catalog, const std::string& role) {
  if (role == login_role_key) return "set database.role, so that policies need not bind the login itself";
  const std::string login = postgres::quote_identifier(catalog.login);
  const Grants& grants = table.grants.at(catalog.login);
  const Role& powers = *find_database_role(catalog, login_role_key);
  std::vector<std::string> mends;
  if (!grants.has_schema)
    mends.push_back(
        fmt::format("GRANT USAGE ON SCHEMA {} TO {};", postgres::quote_identifier(table.name.schema), login));
  if (!grants.has_table) mends.push_back(fmt::format("GRANT SELECT ON {} TO {};", table.sql_name, login));
  if (table.has_row_security && !powers.bypasses_row_security)
    mends.push_back(fmt::format("ALTER ROLE {} BYPASSRLS;", login));
  return fmt::format("{}", fmt::join(mends, " "));
}

Explanation::Step skip_verdict(const Shape& shape, const Catalog& catalog, const std::string& role,
                               bool has_policy_clause) {
  if (!shape.why_not_keyed.empty()) return {"skip", false, std::string{shape.why_not_keyed}};
  const Query& query = **shape.query;
  const Source& source = *query.collection->source;
  const std::vector<std::string>& routes = policy_facts_of(query, role).routing_columns;
  std::set<std::string> columns;
  std::set<std::string> known;  // a change comes with its key; for the rest the login must see the row
  const auto add_clause = [&](const std::vector<std::string>& names) {
    const auto is_key = [&source](const std::string& name) {
      return std::ranges::count(source.table.primary_key, name) > 0;
    };
    columns.insert(names.begin(), names.end());
    if (source.login_sees_all || std::ranges::all_of(names, is_key)) known.insert(names.begin(), names.end());
  };
  if (has_policy_clause) add_clause(routes);
  for (const Clause& clause : shape.clauses) {
    std::vector<std::string> names;
    std::ranges::transform(clause, std::back_inserter(names), &Term::first);
    add_clause(names);
  }

  if (columns.empty()) {
    const std::string policies =
        routes.empty() ? "the policies do not tie a column to the identity by ="
                       : fmt::format(
                             "the policies give this identity no list of up to {} short values, or the role "
                             "lacks USAGE on the schema of a function that does",
                             max_clause_terms);
    const bool skips_updates = source.login_sees_all && shape.deciding;
    return {"skip", false,
            fmt::format("the filter has no == or in on an integer, text, uuid, enum or boolean, and {}{}",
                        policies,
                        skips_updates ? "; only updates that leave a row outside the page are skipped" : "")};
  }
  if (!known.empty()) {
    return {"skip", true,
            fmt::format("a change is matched by its {}; other rows cost no query as this user",
                        fmt::join(known, ", "))};
  }
  return {"skip", false,
          fmt::format("the login {} cannot read every row of {}, so it cannot look up a changed row's {}",
                      catalog.login, source.table.sql_name, fmt::join(columns, ", ")),
          how_to_let_login_see(source.table, catalog, role)};
}

Explanation::Step share_verdict(const Shape& shape, const std::string& role) {
  const std::string_view obstacle = shape.why_not_shared(role);
  if (obstacle.empty()) return {"share", true, "one result serves every user of this database role"};
  return {"share", false, fmt::format("{}; only subscribers with the same identity share", obstacle)};
}

}  // namespace

std::vector<Explanation::Step> step_verdicts(const Shape& shape, const Catalog& catalog,
                                             const std::string& role, bool has_policy_clause) {
  const bool is_patched = shape.why_not_patched.empty();
  return {skip_verdict(shape, catalog, role, has_policy_clause),
          share_verdict(shape, role),
          {"probe", is_patched,
           is_patched ? "only the changed rows are read, and the page is patched"
                      : std::string{shape.why_not_patched}},
          {"read", true,
           is_patched ? "for the first result, a large change, and a change to another table that concerns it"
                      : "for the first result, and for every change that is not skipped"}};
}

}  // namespace fanlight::data
