#include "identity/tokens/current_claims.h"

#include <gtest/gtest.h>

#include "identity/access/sql_identity.h"

namespace fanlight::identity {
namespace {

Principal with_account(std::string claims, std::vector<std::string> roles) {
  return {.uid = "u1", .roles = std::move(roles), .claims = std::move(claims), .has_account_roles = true};
}

TEST(CurrentClaims, TheAccountReplacesEveryCopyOfTheRoles) {
  const Principal demoted = with_account(
      R"({"a.b":["x"],"a":{"b":{"x":1},"c":"x"},"a":[{"b":"x"}],"roles":"x","b":"x","\u0072oles":["x"]})",
      {});
  EXPECT_EQ(current_claims(demoted, {.roles_claim = "a.b"}),
            R"({"a.b":[],"a":{"b":[],"c":"x"},"a":[{"b":[]}],"roles":[],"b":"x","\u0072oles":[]})");
}

TEST(CurrentClaims, OneRoleInAStringStaysAString) {
  const config::AuthConfig config{.roles_claim = "role"};
  EXPECT_EQ(current_claims(with_account(R"({"role":"x"})", {"y"}), config), R"({"role":"y"})");
  EXPECT_EQ(current_claims(with_account(R"({"role":"x"})", {"y", "z"}), config), R"({"role":["y","z"]})");
  EXPECT_EQ(current_claims(with_account(R"({"role":["x"]})", {"y"}), config), R"({"role":["y"]})");
  EXPECT_EQ(current_claims(with_account("", {"y"}), config), "");
}

TEST(CurrentClaims, ATokenPicksOnlyADatabaseRoleThatTheAccountHolds) {
  const auto role_of = [](const char* roles_claim, std::string_view picked, std::vector<std::string> roles) {
    config::Config config{.auth = {.roles_claim = roles_claim}};
    config.database.role = "app_user";
    config.database.role_claim = "role";
    config.database.allowed_roles = {"reader", "admin"};
    const auto identity =
        sql_identity(with_account(R"({"role":)" + json_string(picked) + "}", std::move(roles)), config);
    return identity ? (*identity)->role : "refused";
  };
  EXPECT_EQ(role_of("role", "admin", {"reader", "admin"}), "admin");
  EXPECT_EQ(role_of("role", "admin", {"clerk"}), "app_user");
  EXPECT_EQ(role_of("role", "admin", {"clerk", "reader"}), "reader");
  EXPECT_EQ(role_of("role", "postgres", {"postgres"}), "refused");

  EXPECT_EQ(role_of("roles", "admin", {"admin"}), "admin");
  EXPECT_EQ(role_of("roles", "app_user", {}), "app_user");
  EXPECT_EQ(role_of("roles", "admin", {"reader"}), "refused");
}

}  // namespace
}  // namespace fanlight::identity
