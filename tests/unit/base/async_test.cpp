#include "base/async.h"

#include <gmock/gmock.h>

#include "support/manual_loop.h"

namespace fanlight {
namespace {

using testing::ElementsAre;

class Coroutines : public testing::Test {
 protected:
  Async<std::string> word() {
    Pending<std::string> reply;
    callbacks.emplace_back(reply.callback());
    co_return co_await reply;
  }

  Async<> hear(int count, std::shared_ptr<int> /*held*/ = nullptr) {
    while (count-- > 0) heard.push_back(co_await word());
  }

  void say(std::string text) { std::exchange(callbacks.at(said++), nullptr)(std::move(text)); }

  net::ManualLoop loop;
  std::vector<Callback<std::string>> callbacks;
  size_t said = 0;
  std::vector<std::string> heard;
  Scope scope;
};

TEST_F(Coroutines, GoOnWithEachAnswerAndThenLeaveTheirScope) {
  scope.spawn(hear(2));
  say("one");
  EXPECT_FALSE(scope.is_idle());
  say("two");
  EXPECT_THAT(heard, ElementsAre("one", "two"));
  EXPECT_TRUE(scope.is_idle());
}

TEST_F(Coroutines, ACancelledOneFreesItsLocalsAndIgnoresALateAnswer) {
  const auto held = std::make_shared<int>();
  scope.spawn(hear(1, held));
  EXPECT_EQ(held.use_count(), 2);
  scope.cancel();
  EXPECT_EQ(held.use_count(), 1);
  say("late");
  EXPECT_THAT(heard, ElementsAre());
}

Async<int> one_at_once() {
  Pending<int> reply;
  reply.callback()(1);
  co_return co_await reply;
}

Async<> add_up(int count, int* sum) {
  while (count-- > 0) *sum += co_await one_at_once();
}

TEST_F(Coroutines, AnswersThatComeAtOnceNeedNoStack) {
  int sum = 0;
  scope.spawn(add_up(200'000, &sum));
  EXPECT_EQ(sum, 200'000);
}

TEST_F(Coroutines, SleepByTheLoopsClock) {
  scope.spawn(loop.sleep(5s));
  loop.advance(4999ms);
  EXPECT_FALSE(scope.is_idle());
  loop.advance(1ms);
  EXPECT_TRUE(scope.is_idle());
}

}  // namespace
}  // namespace fanlight
