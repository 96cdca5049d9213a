#include "config/loading/reloading.h"

#include <gmock/gmock.h>

namespace fanlight::config {
namespace {

TEST(Reloading, AWorkerCopiesOnlyWhatItReadsFromItsOwnConfig) {
  const Config fresh{.server = {.port = 1, .control_token = "new", .tls_key = "key.pem"},
                     .collections = {{.name = "notes"}},
                     .routes = {{.path = "/"}}};
  Config running;
  take_reloadable(running, fresh);
  EXPECT_EQ(running.server.control_token, "new");
  EXPECT_EQ(running.collections.size(), 1);
  EXPECT_EQ(running.server.port, 8080);
  EXPECT_TRUE(running.server.tls_key.empty());
  EXPECT_TRUE(running.routes.empty());
}

TEST(Reloading, WhatAnOwnerTakesIsReloadableToo) {
  for (const char* name : {"server.control_token", "server.tls_key", "routes.path", "collections.NAME"})
    EXPECT_TRUE(is_reloadable(name)) << name;
  EXPECT_FALSE(is_reloadable("server.port"));
}

}  // namespace
}  // namespace fanlight::config
