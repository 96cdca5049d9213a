#include "channels/broker/store_lane.h"

#include <gtest/gtest.h>

namespace fanlight::channels {
namespace {

// Takes every batch, a turn later.
struct CountingStore final : ChannelStore {
  explicit CountingStore(net::Loop& own_loop) : loop{own_loop} {}

  Async<StoreResult<>> open(Listener& /*listener*/) override { co_return {}; }
  void append(const AppendBatch& batch, StoreCallback<std::vector<Position>> done) override {
    stored += batch.messages.size();
    loop.answer(std::move(done), std::vector<Position>(batch.messages.size()));
  }
  void read(const std::vector<PageQuery>& queries, StoreCallback<std::vector<StoredPage>> done) override {
    loop.answer(std::move(done), std::vector<StoredPage>(queries.size()));
  }

  net::Loop& loop;
  size_t stored = 0;
};

struct StoreLaneTest : testing::Test, StoreLane::Observer {
  void on_news(const std::string& /*key*/, Position /*newest*/) override {}
  void on_messages(const std::string& /*key*/, const std::vector<MessagePtr>& /*messages*/) override {}
  void on_news_lost() override {}
  void on_away() override {}

  // All wait before the store gets any. Each answer adds + if it was stored, or else -.
  std::string append_at_once(size_t count, const Message& message) {
    std::string answers;
    for (size_t index = 0; index < count; ++index) {
      lane.append(std::make_shared<Message>(message), [&, index](const Result<MessagePtr, HubError>& stored) {
        EXPECT_EQ(answers.size(), index);
        answers += stored ? '+' : '-';
        if (answers.size() == count) loop.stop();
      });
    }
    loop.run();
    return answers;
  }

  net::Loop loop;
  config::Config config;
  BytesInFlight in_flight;
  CountingStore store{loop};
  StoreLane lane{loop, config, store, in_flight, *this};
};

TEST_F(StoreLaneTest, PublishesBeyond64MegabytesAreRefusedInTurnUntilThereIsRoom) {
  const Message message{.data = std::string(megabyte, '1')};
  EXPECT_EQ(append_at_once(70, message), std::string(64, '+') + "------");
  EXPECT_EQ(store.stored, 64);
  EXPECT_EQ(append_at_once(64, message), std::string(64, '+'));
}

TEST_F(StoreLaneTest, NamesCountAsWellAsData) {
  const std::string name(megabyte, 'n');
  EXPECT_EQ(append_at_once(17, {.channel = {name}, .data = name, .user = name, .event = name}),
            std::string(16, '+') + "-");
}

}  // namespace
}  // namespace fanlight::channels
