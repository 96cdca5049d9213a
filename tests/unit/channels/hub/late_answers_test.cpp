// The hub keeps its promises when token checks, access checks and the broker take their time.
#include <gmock/gmock.h>

#include "base/json/json.h"
#include "support/slow_worker.h"

namespace fanlight::channels {
namespace {

struct LateAnswers : testing::Test {
  ~LateAnswers() override {
    first.stop();
    second.stop();
  }

  [[nodiscard]] std::string with_token(std::string_view type, std::string_view channels = "*") const {
    const std::string claims =
        fmt::format(R"({{"sub":"u1","exp":9999999999,"subscribe":["{0}"],"publish":["{0}"]}})", channels);
    return fmt::format(R"({{"t":"{}","token":"{}"}})", type,
                       identity::sign_token(claims, config.auth.secret));
  }

  static std::string request(std::string_view type, int id, std::string_view channel = "a") {
    return fmt::format(R"({{"t":"{}","id":{},"ch":"{}","data":0}})", type, id, channel);
  }

  // Each frame's type, with its id or else its seq.
  static std::vector<std::string> outline(const TestClient& client, size_t count) {
    std::vector<std::string> lines;
    while (lines.size() < count) {
      const std::string frame = client.receive();
      const Json json = Json::trusted(frame);
      lines.push_back(*json["t"].as_string() +
                      std::string{json[json["id"].has_value() ? "id" : "seq"].raw()});
    }
    return lines;
  }

  config::Config config{.server = {.threads = 2},
                        .auth = {.secret = "a-secret-for-tests-0123456789abcdef"},
                        .hub = {.history = 1000},
                        .realweb = {.messages_per_second = 1'000'000}};
  identity::ConnectionLimit connection_limit{1000};
  MemoryBackend backend{config};
  PresenceBoard board;
  SlowWorker first{config, connection_limit, backend, board};
  SlowWorker second{config, connection_limit, backend, board};
};

TEST_F(LateAnswers, PipelinedFramesTakeEffectAndAreAnsweredInOrder) {
  const TestClient client = first.connect();
  client.send({with_token("hello", "a"), request("pub", 1), request("pub", 2, "b"), request("pub", 3), "{",
               request("sub", 4), request("presence", 5), with_token("auth", "b"), request("pub", 6),
               request("pub", 7, "b"), request("ping", 8)});
  EXPECT_THAT(outline(client, 12), testing::ElementsAre("welcome", "ok1", "err2", "ok3", "err", "ok4", "ok5",
                                                        "kicked", "ok", "err6", "ok7", "pong8"));
}

TEST_F(LateAnswers, EachAcknowledgementPrecedesItsMessage) {
  const TestClient client = first.connect();
  std::vector<std::string> frames{with_token("hello"), request("sub", 0)};
  std::vector<std::string> expected{"welcome", "ok0"};
  for (int id = 1; id <= 50; ++id) {
    frames.push_back(request("pub", id));
    expected.insert(expected.end(), {fmt::format("ok{}", id), fmt::format("msg{}", id)});
  }
  client.send(frames);
  EXPECT_EQ(outline(client, expected.size()), expected);
}

TEST_F(LateAnswers, ReplayMeetsLiveMessagesWithNoneLostOrDoubled) {
  constexpr int total = 200;
  const TestClient publisher = first.connect();
  std::vector<std::string> frames{with_token("hello")};
  std::vector<std::string> expected{"welcome", "ok0"};
  for (int id = 1; id <= total; ++id) {
    frames.push_back(request("pub", id));
    expected.push_back(fmt::format("msg{}", id));
  }
  publisher.send(frames);

  std::vector<TestClient> readers;
  while (readers.size() < 20) {
    readers.push_back((readers.size() % 2 == 0 ? first : second).connect());
    readers.back().send({with_token("hello"), R"({"t":"sub","id":0,"ch":"a","last":1000})"});
    std::ignore = outline(publisher, total / 20);
  }
  for (const TestClient& reader : readers) EXPECT_EQ(outline(reader, expected.size()), expected);
}

TEST_F(LateAnswers, AClientThatVanishesWhileItWaitsLeavesNoMemberBehind) {
  for (int answered = 0; answered < 40; ++answered) {
    const TestClient client = second.connect();
    client.send(
        {with_token("hello"), request("ping", 1), request("sub", 2), request("sub", 3), request("pub", 4)});
    std::ignore = outline(client, answered % 5);
  }
  const TestClient watcher = first.connect();
  watcher.send({with_token("hello")});
  std::ignore = watcher.receive();
  const Instant deadline = monotonic_now() + 30s;
  std::string presence;
  bool are_all_gone = false;
  while (!are_all_gone && monotonic_now() < deadline) {
    const bool is_alone = identity::connections_gauge.value() == 1;
    watcher.send({request("presence", 1)});
    presence = watcher.receive();
    are_all_gone = is_alone && Json::trusted(presence)["count"].as_int() == 0;
  }
  EXPECT_TRUE(are_all_gone) << presence;
}

}  // namespace
}  // namespace fanlight::channels
