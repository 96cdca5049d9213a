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
  std::string role;    // the one role that is affected; empty if all are
  std::string reason;  // shown to clients, so it names no database object
  std::string detail;  // for the log
  std::string mend;    // SQL that removes the obstacle; empty if SQL cannot
};

struct AccessAudit {
  std::vector<Obstacle> obstacles;
  std::string guard;                 // see Source::guard
  bool exposes_unseen_code = false;  // such as dynamic SQL, which runs as the user and can give rows out
};

struct AccessNeeds {
  std::set<std::string> roles;
  std::vector<std::string> columns;           // each role is served those that it is granted
  std::vector<std::string> required_columns;  // each role must be granted all of these
  bool is_open = false;                       // rows need not be under row-level security
};

[[nodiscard]] AccessAudit audit_access(const Catalog& catalog, const Table& table, const AccessNeeds& needs);

// Audits a channel rule's query, which may read any number of tables.
[[nodiscard]] AccessAudit audit_access(const Catalog& catalog, const Uses& of_query,
                                       const AccessNeeds& needs);

// Obstacles that apply to a role on every table. The first function checks that the login can switch to the
// role, and the second that policies apply to it (it is no superuser and lacks BYPASSRLS).
[[nodiscard]] std::optional<Obstacle> obstacle_to_assuming(const Catalog& catalog, const std::string& key);
[[nodiscard]] std::optional<Obstacle> obstacle_to_binding(const Catalog& catalog, const std::string& key);

[[nodiscard]] const Grants& grants_of(const Catalog& catalog, const Table& table, const std::string& key);

// Returns null if the database has no such role.
[[nodiscard]] const Role* find_database_role(const Catalog& catalog, const std::string& key);

}  // namespace fanlight::data
