#include "config/url.h"

#include <gmock/gmock.h>

#include "config/formats/formats.h"
#include "config/redis_url.h"

namespace fanlight::config {
namespace {

TEST(Url, AnUpstreamKeepsItsPathAndLosesTheUsualPort) {
  const auto url = parse_upstream_url("HTTPS://App.Test:443/A/../b%20//");
  ASSERT_TRUE(url);
  EXPECT_TRUE(url->is_secure);
  EXPECT_EQ(url->authority, "app.test");
  EXPECT_EQ(url->port, "443");
  EXPECT_EQ(url->path, "/A/../b%20");
  EXPECT_EQ(parse_upstream_url("http://[::1]:81")->host, "::1");
  EXPECT_EQ(parse_upstream_url("http://[::1]:81")->authority, "[::1]:81");
}

TEST(Url, AnUpstreamIsABareHttpUrl) {
  for (const char* text :
       {"", "a:80", "http://", "http:/a", "http:///a", "http://:80", "http://a:65536", "http://u@a",
        "http://@a", "http://a?", "http://a/#", "http://a/b c", "http://*.a", "http://[a]", "redis://a"}) {
    EXPECT_FALSE(parse_upstream_url(text)) << text;
  }
}

TEST(Url, AnOriginIsSpelledAsABrowserSendsIt) {
  EXPECT_EQ(formats::origin().read({"HTTP://Example.com:80"}), "http://example.com");
  EXPECT_FALSE(formats::origin().read({"http://example.com/"}));
}

TEST(Url, ARedisPasswordMayHoldAnyPunctuation) {
  const auto url = parse_redis_url("rediss://me:a/b@c?%40:@[fe80::1%eth0]/2");
  ASSERT_TRUE(url);
  EXPECT_EQ(url->user, "me");
  EXPECT_EQ(url->password, "a/b@c?@:");
  EXPECT_EQ(url->host, "fe80::1%eth0");
  EXPECT_EQ(url->port, "6379");
  EXPECT_EQ(url->database, 2);
  EXPECT_EQ(parse_redis_url("redis://alone@a/")->password, "alone");
  for (const char* text :
       {"redis://", "redis://a:0", "redis://a/one", "redis://a?db=1", "redis://%@a", "http://a"})
    EXPECT_FALSE(parse_redis_url(text)) << text;
}

}  // namespace
}  // namespace fanlight::config
