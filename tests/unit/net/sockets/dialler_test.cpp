#include "net/sockets/dialler.h"

#include <gmock/gmock.h>

#include "net/sockets/listener.h"

namespace fanlight::net {
namespace {

struct Dialling : testing::Test {
  Async<> dial(Dialler& dialler) {
    outcome = co_await dialler.connect(5s);
    loop.stop();
  }

  Loop loop;
  std::optional<Listener> listener{std::in_place, loop, *Listener::open("127.0.0.1", 0),
                                   [](Descriptor, bool) {}};
  config::Url url = *config::Url::parse("http://" + listener->address());
  std::optional<Result<Descriptor>> outcome;
};

TEST_F(Dialling, ReachesANameWithoutAnsweringInsideTheCall) {
  url.host = "localhost";
  Dialler dialler{loop, url, 0ms};
  Scope scope;
  scope.spawn(dial(dialler));
  EXPECT_FALSE(outcome);
  loop.run();
  EXPECT_TRUE(outcome->has_value());
}

TEST_F(Dialling, TellsWhyTheLastAddressFailed) {
  listener.reset();
  Dialler dialler{loop, url, 10s};
  Scope scope;
  scope.spawn(dial(dialler));
  loop.run();
  ASSERT_FALSE(outcome->has_value());
  EXPECT_EQ(outcome->error(), "Connection refused");
}

TEST_F(Dialling, ACancelledAttemptLeavesTheDiallerUsable) {
  url.host = "localhost";
  Dialler dialler{loop, url, 0ms};
  Scope scope;
  scope.spawn(dial(dialler));
  scope.cancel();
  scope.spawn(dial(dialler));
  loop.run();
  EXPECT_TRUE(outcome->has_value());
}

}  // namespace
}  // namespace fanlight::net
