#include "net/loop_thread.h"

#include <future>

#include <gtest/gtest.h>

namespace fanlight::net {
namespace {

void start_and_await(LoopThread& thread) {
  const auto is_running = std::make_shared<std::promise<void>>();
  std::future<void> running = is_running->get_future();
  thread.loop().post([is_running] { is_running->set_value(); });
  thread.start();
  running.wait();
}

TEST(LoopThread, ALoopThatIsNotRunningBelongsToWhoeverHoldsIt) {
  LoopThread thread;
  Timer timer{thread.loop(), [] {}};
  timer.start(1h);
  thread.loop().post([&timer] { timer.start(1h); });
  start_and_await(thread);
  thread.stop();
  timer.stop();
}

TEST(LoopThreadDeathTest, UsingATimerOfAnotherThreadAborts) {
  const auto misuse = [] {
    LoopThread thread;
    Timer timer{thread.loop(), [] {}};
    start_and_await(thread);
    timer.stop();
    thread.stop();
  };
  EXPECT_DEATH(misuse(), "CHECK.*failed at .*loop.cpp:");
}

}  // namespace
}  // namespace fanlight::net
