#include "config/loading/load.h"

#include <unistd.h>

#include <fstream>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace fanlight::config {
namespace {

auto load_text(const std::string& text) {
  const std::string path = testing::TempDir() + "fanlight-" + std::to_string(::getpid()) + ".toml";
  std::ofstream{path} << text;
  auto loaded = load_config(path);
  std::filesystem::remove(path);
  return loaded;
}

TEST(Load, AListOrTableInsideASettingIsRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"collections.notes.hidden", "[collections.notes]\nhidden = [['secret']]"},
      {"collections.notes.hidden", "[collections.notes]\nhidden = ['a', { name = 'secret' }]"},
      {"collections.notes.relations", "[collections.notes]\nrelations = { author = ['author_id'] }"},
      {"channels.subscribe", "[[channels]]\nmatch = '*'\nsubscribe = { sql = ['select true'] }"}};
  for (const auto& [name, text] : faults) {
    const auto loaded =
        load_text("hub.public_channels = ['news']\ndatabase.url = 'postgres://127.0.0.1/app'\n" + text);
    ASSERT_FALSE(loaded) << text;
    EXPECT_THAT(loaded.error(), testing::HasSubstr(name + ": it has a list or a table inside it"));
  }
}

TEST(Load, ABudgetThatIsSetToItsDefaultDoesNotShrinkWithTheMemoryLimit) {
  auto loaded = load_text("server.max_unread_total = '256MB'\nhub.public_channels = ['news']\n");
  ASSERT_TRUE(loaded) << loaded.error();

  const ServerConfig& server = loaded->config.server;
  fit_to_memory(loaded->config, loaded->given, 400 * megabyte);
  EXPECT_EQ(server.max_unread_total, 256 * megabyte);
  EXPECT_EQ(server.max_unfinished_total, 50 * megabyte);
  EXPECT_EQ(server.max_subscription_memory, 100 * megabyte);
  EXPECT_EQ(loaded->config.hub.max_history_total, 50 * megabyte);
}

// Google Cloud's keeps an idle connection for 600 s. If we closed it first, a request could meet the close.
TEST(Load, TheDefaultKeepAliveOutlastsThoseOfLoadBalancers) {
  EXPECT_GT(ServerConfig{}.keep_alive_timeout, 600s);
}

}  // namespace
}  // namespace fanlight::config
