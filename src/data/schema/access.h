#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/catalog/catalog.h"

// Whether a table or view is safe to serve, and to which database roles.
namespace fanlight::data {

// The key of the login's own role, as SET ROLE spells it.
inline constexpr auto login_role_key = "none";

struct Obstacle {
  std::string role;    // the one role that it concerns; empty for all
  std::string reason;  // for clients, so it names nothing
  std::string detail;  // for the log
  std::string mend;    // SQL; empty if SQL is not the way
};

struct AccessAudit {
  std::vector<Obstacle> obstacles;
  std::string guard;                 // see Source::guard
  bool exposes_unseen_code = false;  // such as dynamic SQL, which runs as the user and can give rows out
};

struct AccessNeeds {
  std::set<std::string> roles;
  std::vector<std::string> columns;           // a role is served those of them that it is granted
  std::vector<std::string> required_columns;  // it must be granted all of these
  bool is_open = false;                       // rows need not be under row-level security
};

[[nodiscard]] AccessAudit audit_access(const Catalog& catalog, const Table& table, const AccessNeeds& needs);

// The same for a channel rule's query, which may read any number of tables.
[[nodiscard]] AccessAudit audit_access(const Catalog& catalog, const Uses& of_query,
                                       const AccessNeeds& needs);

// What stands in a role's way on every table: the login cannot switch to it, or no policy binds it.
[[nodiscard]] std::optional<Obstacle> obstacle_to_assuming(const Catalog& catalog, const std::string& key);
[[nodiscard]] std::optional<Obstacle> obstacle_to_binding(const Catalog& catalog, const std::string& key);

[[nodiscard]] const Grants& grants_of(const Catalog& catalog, const Table& table, const std::string& key);

// Null if there is none.
[[nodiscard]] const Role* find_database_role(const Catalog& catalog, const std::string& key);

}  // namespace fanlight::data
