#include <gmock/gmock.h>

#include "drivers/postgres/connections/address.h"

namespace fanlight::postgres {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// What libpq is given after the database's name, or the failure.
std::string query_for(const std::string& query) {
  const std::string base = "postgres://app:se?cret@db/app";
  const auto address = Address::parse(base + query);
  return address ? address->url.substr(base.size()) : address.error();
}

TEST(Address, ParametersOfOtherProgramsAreLeftOut) {
  EXPECT_EQ(query_for(""), "");
  EXPECT_EQ(query_for("?schema=public&connection_limit=1&pool_timeout=0"), "");
  EXPECT_EQ(query_for("?sslmode=require&supa=base-pooler.x"), "?sslmode=require");
  EXPECT_EQ(query_for("?options=endpoint%3Dep-1&serverVersion=16&charset=utf8"), "?options=endpoint%3Dep-1");
  EXPECT_TRUE(Address::parse("postgres://db/app?pgbouncer=true")->names_pooler);
  EXPECT_FALSE(Address::parse("postgres://db/app?pgbouncer=false")->names_pooler);
}

TEST(Address, TlsIsNeverWeakerThanAsked) {
  EXPECT_EQ(query_for("?ssl=true"), "?sslmode=require");
  EXPECT_EQ(query_for("?ssl=true&sslmode=verify-ca"), "?sslmode=verify-ca");
  EXPECT_EQ(query_for("?sslmode=no-verify"), "?sslmode=require");
  EXPECT_EQ(query_for("?sslaccept=strict&sslmode=require&sslrootcert=ca"),
            "?sslmode=verify-full&sslrootcert=ca");
  EXPECT_THAT(query_for("?sslrootcert=system"), HasSubstr("?sslmode=verify-full&sslrootcert="));
  EXPECT_THAT(query_for("?sslrootcert=system&sslmode=require"), HasSubstr("needs sslmode=verify-full"));
}

TEST(Address, AFailureNamesTheParameterAndNeverThePassword) {
  for (const std::string name : {"schema", "sslidentity", "ssl", "sslaccept"})
    EXPECT_THAT(query_for("?" + name + "=hidden"),
                AllOf(HasSubstr("parameter " + name), Not(HasSubstr("hidden"))));
  EXPECT_EQ(Address::parse("postgres://app:a/b?secret=c@db/app").error(), malformed_url);
  EXPECT_TRUE(Address::parse("postgres://app:a@b@db/app")->may_be_misread);
}

TEST(Address, AStandbyMustBeAskedFor) {
  EXPECT_FALSE(Address::parse("postgres://db/app")->allows_standby);
  EXPECT_TRUE(Address::parse("postgres://db/app?target_session_attrs=any")->allows_standby);
  EXPECT_EQ(Address::parse("postgres://a,b/app")->url, "postgres://a,b/app?target_session_attrs=primary");
}

TEST(Address, TheHostThatAnsweredIsTriedFirst) {
  Address address = Address::parse("postgres://a:1,b:2,b:3/app").value();
  address.try_first("a", "1");
  EXPECT_EQ(address.host_order, "");
  address.try_first("b", "3");
  EXPECT_EQ(address.host_order, "&host=%62,%61,%62&port=3,1,2");

  // Here the order is a preference.
  address = Address::parse("postgres://a:1,b:2/app?target_session_attrs=any").value();
  address.try_first("b", "2");
  EXPECT_EQ(address.host_order, "");
}

}  // namespace
}  // namespace fanlight::postgres
