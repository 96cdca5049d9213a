#include "data/schema/access.h"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "drivers/postgres/own_schema/own_objects.h"

namespace fanlight::data {
namespace {

constexpr int first_version_with_invoker_views = 150000;
constexpr auto unprotected_reason = "row-level security does not protect it";
constexpr auto unbound_reason = "row-level security does not bind your database role";
constexpr auto ungranted_reason = "your database role may not read it";
constexpr auto unusable_role_reason = "your database role cannot be used";

class AccessAuditor {
 public:
  AccessAuditor(const Catalog& catalog, const Table& root, const AccessNeeds& needs)
      : catalog_{catalog}, root_{root.oid}, needs_{needs} {
    gather(root);
  }

  AccessAuditor(const Catalog& catalog, const Uses& of_query, const AccessNeeds& needs)
      : catalog_{catalog}, needs_{needs} {
    gather(of_query, true);
  }

  AccessAudit audit() {
    for (const auto& [oid, table] : exposed_) {
      if (postgres::is_own_table(table->name.schema, table->name.name,
                                 std::bind_front(&Table::has_column, table))) {
        obstacles_.push_back(
            {"", "it is not the application's",
             fmt::format("{} is one of Fanlight's own tables, which are never served", table->sql_name)});
      } else if (!needs_.is_open) {
        check_protection(*table);
      }
    }
    for (const std::string& key : needs_.roles) check_role(key);
    return {std::move(obstacles_), needs_.is_open || exposed_.empty() ? "" : guard(), exposes_unseen_code_};
  }

 private:
  // Collects every table and view whose rows can be returned through the root.
  void gather(const Table& table) {
    if (!exposed_.emplace(table.oid, &table).second || table.kind != Table::Kind::view) return;
    if (table.is_security_invoker)
      read_as_invoker_.insert(table.uses.tables.begin(), table.uses.tables.end());
    gather(table.uses, false);
  }

  // SECURITY DEFINER functions are not followed: what they return is their author's decision.
  void gather(const Uses& uses, bool is_by_name) {
    exposes_unseen_code_ |= uses.runs_unseen_code;
    for (const postgres::Oid oid : uses.tables) {
      if (!catalog_.tables.contains(oid)) continue;
      if (is_by_name) found_by_name_.insert(oid);
      gather(catalog_.tables.at(oid));
    }
    for (const postgres::Oid oid : uses.functions) {
      const Function& function = catalog_.functions.at(oid);
      if (!function.is_security_definer && functions_.insert(oid).second) gather(function.uses, true);
    }
  }

  [[nodiscard]] static bool can_have_policies(const Table& table) {
    return !is_built_in(table.oid) &&
           (table.kind == Table::Kind::ordinary || table.kind == Table::Kind::partitioned);
  }

  void check_protection(const Table& table) {
    const auto report = [&](std::string_view fault, const std::string& mend) {
      const auto advice = mend.empty() ? "so only open = true can serve it" : "and open = true is not set";
      obstacles_.push_back(
          {"", unprotected_reason, fmt::format("{} {}, {}", table.sql_name, fault, advice), mend});
    };
    if (can_have_policies(table)) {
      if (table.has_row_security) return;
      report(table.is_partition ? "is a partition with no row-level security of its own"
                                : "has row-level security off",
             fmt::format("alter table {} enable row level security;", table.sql_name));
    } else if (table.kind != Table::Kind::view || is_built_in(table.oid)) {
      report("is of a kind that cannot have row-level security", "");
    } else if (catalog_.server_version < first_version_with_invoker_views) {
      report("is a view, which reads as its owner before PostgreSQL 15", "");
    } else if (!table.is_security_invoker) {
      report("is a view that reads as its owner",
             fmt::format("alter view {} set (security_invoker = true);", table.sql_name));
    }
  }

  void check_role(const std::string& key) {
    const Role* role = find_database_role(catalog_, key);
    if (auto obstacle = obstacle_to_assuming(catalog_, key)) obstacles_.push_back(std::move(*obstacle));
    if (role != nullptr && !needs_.is_open && !exposed_.empty()) check_binding(key, *role);
    for (const auto& [oid, table] : exposed_) check_grants(key, role != nullptr ? role->name : key, *table);
  }

  void check_binding(const std::string& key, const Role& role) {
    if (auto obstacle = obstacle_to_binding(catalog_, key)) {
      obstacles_.push_back(std::move(*obstacle));
      if (role.name == catalog_.login) return;
    }
    for (const auto& [oid, table] : exposed_) {
      if (!can_have_policies(*table) || table->forces_row_security ||
          !role.has_rights_of.contains(table->owner))
        continue;
      obstacles_.push_back(
          {key, unbound_reason,
           fmt::format("the role has the rights of the owner of {}, whom row-level security does not bind",
                       table->sql_name),
           fmt::format("alter table {} force row level security;", table->sql_name)});
    }
  }

  void check_grants(const std::string& key, const std::string& role, const Table& table) {
    const bool is_root = table.oid == root_;
    const Grants& grants = grants_of(catalog_, table, key);
    const auto is_granted = [&grants](const std::string& column) { return grants.columns.contains(column); };
    const bool has_some = std::ranges::any_of(needs_.columns, is_granted);
    const auto report = [&](std::string_view right, const std::string& object) {
      obstacles_.push_back(
          {key, ungranted_reason, fmt::format("the role lacks {} on {}", right, object),
           fmt::format("grant {} on {} to {};", right, object, postgres::quote_identifier(role))});
    };
    if ((is_root || (found_by_name_.contains(table.oid) && !needs_.is_open)) && !grants.has_schema) {
      report("usage", "schema " + postgres::quote_identifier(table.name.schema));
    }
    // Writes and filters name each value's type.
    std::set<std::string> type_schemas;
    for (const Column& column : table.columns) {
      if (is_root && column.type.closed_to.contains(role) && column.type.schema != table.name.schema &&
          std::ranges::count(needs_.columns, column.name) > 0 && (!has_some || is_granted(column.name)))
        type_schemas.insert(column.type.schema);
    }
    for (const std::string& schema : type_schemas)
      report("usage", "schema " + postgres::quote_identifier(schema));
    if (grants.has_table || !(is_root || read_as_invoker_.contains(table.oid))) return;
    if (!is_root) {
      if (grants.columns.empty()) report("select", table.sql_name);
      return;
    }
    // If a role is granted some columns, the others are taken to be private, so we advise granting only
    // required ones.
    std::vector<std::string> missing;
    for (const std::string& column : has_some ? needs_.required_columns : needs_.columns) {
      if (!is_granted(column)) missing.push_back(postgres::quote_identifier(column));
    }
    if (missing.size() == table.columns.size()) {
      report("select", table.sql_name);
    } else if (!missing.empty()) {
      report(fmt::format("select ({})", fmt::join(missing, ", ")), table.sql_name);
    }
  }

  // Each name that is resolved at run time must still refer to the object that was audited. A view refers to
  // what it reads by oid, so there it is enough that the view is unchanged.
  [[nodiscard]] std::string guard() const {
    constexpr auto equals = "operator(pg_catalog.=)";
    std::vector<std::string> checks;
    for (const auto& [oid, table] : exposed_) {
      const std::string object = fmt::format("'{}'::pg_catalog.oid", oid);
      if (oid == root_ || found_by_name_.contains(oid)) {
        checks.push_back(fmt::format("pg_catalog.to_regclass({})::pg_catalog.oid {} {}",
                                     postgres::quote_literal(table->sql_name), equals, object));
      }
      if (table->kind != Table::Kind::view) {
        checks.push_back(fmt::format("pg_catalog.row_security_active({})", object));
        continue;
      }
      checks.push_back(fmt::format(
          "exists (select from pg_catalog.pg_class c, pg_catalog.pg_rewrite r where c.oid {0} {1}"
          " and c.reloptions::pg_catalog.text {0} {2} and r.ev_class {0} {1} and r.rulename {0} '_RETURN'"
          " and r.xmin::pg_catalog.text {0} {3})",
          equals, object, postgres::quote_literal(table->options),
          postgres::quote_literal(table->definition_xid)));
    }
    return fmt::format("(({}) is true)", fmt::join(checks, " and "));
  }

  const Catalog& catalog_;
  postgres::Oid root_ = 0;  // 0 for a channel rule's query
  const AccessNeeds& needs_;
  std::map<postgres::Oid, const Table*> exposed_;
  std::set<postgres::Oid> read_as_invoker_;
  std::set<postgres::Oid> found_by_name_;
  std::set<postgres::Oid> functions_;
  bool exposes_unseen_code_ = false;
  std::vector<Obstacle> obstacles_;
};

}  // namespace

AccessAudit audit_access(const Catalog& catalog, const Table& table, const AccessNeeds& needs) {
  return AccessAuditor{catalog, table, needs}.audit();
}

AccessAudit audit_access(const Catalog& catalog, const Uses& of_query, const AccessNeeds& needs) {
  return AccessAuditor{catalog, of_query, needs}.audit();
}

const Grants& grants_of(const Catalog& catalog, const Table& table, const std::string& key) {
  static const Grants none;
  const auto found = table.grants.find(key == login_role_key ? catalog.login : key);
  return found == table.grants.end() ? none : found->second;
}

std::optional<Obstacle> obstacle_to_assuming(const Catalog& catalog, const std::string& key) {
  const Role* role = find_database_role(catalog, key);
  if (role != nullptr && role->can_be_assumed) return std::nullopt;
  const std::string name = postgres::quote_identifier(role != nullptr ? role->name : key);
  const std::string membership =
      fmt::format("grant {} to {}", name, postgres::quote_identifier(catalog.login));
  if (role == nullptr) {
    return Obstacle{key, unusable_role_reason, "the role does not exist",
                    fmt::format("create role {} nologin; {};", name, membership)};
  }
  // From version 16 a membership can exist without this option, and a plain GRANT would leave it so.
  return Obstacle{key, unusable_role_reason, "the login may not switch to the role",
                  membership + (catalog.server_version >= 160000 ? " with set true;" : ";")};
}

std::optional<Obstacle> obstacle_to_binding(const Catalog& catalog, const std::string& key) {
  const Role* role = find_database_role(catalog, key);
  if (role == nullptr || !(role->is_superuser || role->bypasses_row_security)) return std::nullopt;
  const auto power = role->is_superuser ? "is a superuser" : "has BYPASSRLS";
  // Suggest no SQL for the login: removing its privileges could lock its owner out.
  if (role->name == catalog.login) {
    return Obstacle{
        key, unbound_reason,
        fmt::format("the login {}, so no policy binds it: set database.role to an ordinary role", power)};
  }
  return Obstacle{
      key, unbound_reason, fmt::format("the role {}, so no policy binds it", power),
      fmt::format("alter role {} nosuperuser nobypassrls;", postgres::quote_identifier(role->name))};
}

const Role* find_database_role(const Catalog& catalog, const std::string& key) {
  const std::string& name = key == login_role_key ? catalog.login : key;
  const auto found =
      std::ranges::find_if(catalog.roles, [&name](const auto& each) { return each.second.name == name; });
  return found == catalog.roles.end() ? nullptr : &found->second;
}

}  // namespace fanlight::data
