#include "identity/access/sql_identity.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "base/json/json_writer.h"
#include "drivers/postgres/own_schema/search_path.h"
#include "identity/access/scope.h"
#include "identity/tokens/current_claims.h"
#include "identity/tokens/user_id.h"

namespace fanlight::identity {
namespace {

// Sorted by name, so that the order in a token makes no new principal.
using Claims = std::map<std::string, std::string>;

Claims claims_for_sql(std::string_view token_claims, const config::AuthConfig& config, bool wants_new) {
  Claims claims;
  for (const Json::Member& claim : Json::trusted(token_claims).children()) {
    std::string name = claim.key.as_string().value_or("");
    const bool is_passed = config.claims.empty() || std::ranges::count(config.claims, name) > 0;
    if (is_passed && is_new_in_every_token(name) == wants_new) claims[std::move(name)] = claim.value.raw();
  }
  return claims;
}

std::string claims_json(const Claims& claims) {
  JsonText object = json_object();
  for (const auto& [name, value] : claims) object.add(name, raw_json(value));
  return object;
}

auto forbid_identity(std::string_view cause) { return fail_with(IdentityRefusal{false, cause}); }

std::string default_role(const config::DatabaseConfig& config) {
  return config.role.empty() ? "none" : config.role;
}

// The token picks the role, but where the account has the last word on roles, only one that the account
// holds.
Result<std::string, IdentityRefusal> database_role(const Principal& principal, const config::Config& config) {
  const config::DatabaseConfig& database = config.database;
  if (principal.uid.empty()) {
    if (database.anon_role.empty())
      return fail_with(IdentityRefusal{true, "sign in first; there is no database.anon_role"});
    return database.anon_role;
  }
  const Json claim =
      database.role_claim.empty() ? Json{} : Json::trusted(principal.claims)[database.role_claim];
  if (!claim.has_value()) return default_role(database);
  std::string role = claim.as_string().value_or("");
  const bool is_outdated = principal.has_account_roles && std::ranges::count(principal.roles, role) == 0;
  if (is_outdated && (database.role_claim == config.auth.roles_claim || database.role_claim == "roles")) {
    const auto held = std::ranges::find_first_of(database.allowed_roles, principal.roles);
    return held == database.allowed_roles.end() ? default_role(database) : *held;
  }
  if (!role.empty() && role == database.role) return role;
  if (std::ranges::count(database.allowed_roles, role) == 0)
    return forbid_identity("the token's database role is not in database.allowed_roles");
  // Falling back is not safe, since database.role may have more rights than the role that the token picks.
  if (is_outdated)
    return forbid_identity("the token's database role is not among the roles that auth.account_query gives");
  return role;
}

}  // namespace

Result<IdentityPtr, IdentityRefusal> sql_identity(const Principal& principal, const config::Config& config,
                                                  Owner owner) {
  const bool is_visitor = principal.uid.empty();
  if (!principal.reaches_tables)
    return forbid_identity(R"(a token with channel lists reaches tables only with "data": true)");
  if (is_visitor && config.requires_sign_in()) return fail_with(IdentityRefusal{true, "sign in first"});
  auto role = database_role(principal, config);
  if (!role) return fail_with(role.error());

  SqlIdentity identity{
      .role = std::move(*role), .uid = principal.uid, .is_guest = principal.is_guest, .owner = owner};
  identity.may_filter_on_relations =
      !missing_scope(principal, {.kind = DataUse::Kind::read, .includes_relations = true});
  const std::vector<std::string> roles = is_visitor ? std::vector<std::string>{"anon"} : principal.roles;
  for (const std::string& name : roles) {
    // Policies split the list at commas, where one role would pass for two.
    if (name.find(',') != std::string::npos) return forbid_identity("a role's name may not hold a comma");
    identity.roles.append(identity.roles.empty() ? "" : ",").append(name);
  }

  const std::string all_claims = current_claims(principal, config.auth);
  Claims claims = claims_for_sql(all_claims, config.auth, false);
  if (!is_visitor) claims["sub"] = json_string(principal.uid);
  if (identity.role != "none") claims.try_emplace("role", json_string(identity.role));
  identity.request_claims = claims_json(claims);
  claims["sub"] = json_string(is_visitor ? visitor_uid : principal.uid);
  claims["roles"] = json_array_of(roles);
  claims["is_anonymous"] = principal.is_guest ? "true" : "false";
  identity.app_claims = claims_json(claims);
  if (const Claims fresh = claims_for_sql(all_claims, config.auth, true); !fresh.empty())
    identity.token_claims = claims_json(fresh);
  return std::make_shared<const SqlIdentity>(std::move(identity));
}

std::string SqlIdentity::with_token_claims(const std::string& claims) const {
  if (token_claims.empty()) return claims;
  return claims == "{}" ? token_claims : claims.substr(0, claims.size() - 1) + ',' + token_claims.substr(1);
}

bool SqlIdentity::is_same_but_for_token(const SqlIdentity& other) const {
  const auto parts = [](const SqlIdentity& of) {
    return std::tie(of.role, of.uid, of.roles, of.is_guest, of.app_claims, of.request_claims,
                    of.may_filter_on_relations, of.stands_for_all);
  };
  return parts(*this) == parts(other);
}

// Clerk's fva counts the minutes since the sign-in.
bool is_new_in_every_token(std::string_view claim) {
  return claim == "exp" || claim == "fva" || claim == "iat" || claim == "jti" || claim == "nbf";
}

bool holds_claims(std::string_view setting) {
  return setting == "app.jwt" || setting == "request.jwt.claims";
}

bool is_identity_setting(std::string_view name) {
  constexpr std::array<std::string_view, 6> others{
      "app.uid", "app.user_id", "app.user_roles", "app.is_anonymous", "request.jwt.claim.sub", "role"};
  return holds_claims(name) || std::ranges::count(others, name) > 0;
}

IdentityPtr anyone_with_role(const std::string& role) {
  return std::make_shared<const SqlIdentity>(
      SqlIdentity{.role = role, .app_claims = "{}", .request_claims = "{}", .stands_for_all = true});
}

postgres::Statement assume(const SqlIdentity& identity, PathSetting path) {
  // num_nulls() wraps the calls so that the values are not echoed back. The role is set after the other
  // settings, which it may not be allowed to set, and before the search path, which depends on it.
  static const std::string settings =
      "select pg_catalog.num_nulls(pg_catalog.set_config('app.uid', $1, true),"
      " pg_catalog.set_config('app.user_id', $1, true),"
      " pg_catalog.set_config('app.user_roles', $2, true),"
      " pg_catalog.set_config('app.is_anonymous', $3, true),"
      " pg_catalog.set_config('app.jwt', $4, true),"
      " pg_catalog.set_config('request.jwt.claims', $5, true),"
      " pg_catalog.set_config('request.jwt.claim.sub', $6, true),"
      " pg_catalog.set_config('role', $7, true)";
  static const std::string with_path = settings + ", " + postgres::use_application_path_sql() + ')';
  using enum postgres::Fitting;
  static constexpr std::array fittings{text, text, text, json, json, text};
  return {
      .sql = path == PathSetting::needed ? with_path : settings + ')',
      .parameters = {identity.uid.empty() ? visitor_uid : identity.uid, identity.roles,
                     identity.is_guest ? "true" : "false", identity.with_token_claims(identity.app_claims),
                     identity.with_token_claims(identity.request_claims), identity.uid, identity.role},
      .is_frequent = true,
      .fittings = fittings};
}

}  // namespace fanlight::identity
