#include "net/service.h"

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

struct Tally {
  void add(int more) { sum += more; }
  void read(Callback<int, std::thread::id> done) const { done(sum, std::this_thread::get_id()); }

  Loop& loop;
  int sum;
};

TEST(Service, TakesCallsInOrderOnItsThreadAndAnswersOnTheCallers) {
  Loop caller;
  LoopThread thread;
  Service<Tally> tally{thread.loop(), 1};
  thread.start();
  int sum = 0;
  const auto check = [&, own = std::this_thread::get_id()](int answer, std::thread::id answerer) {
    EXPECT_NE(answerer, own);
    EXPECT_EQ(std::this_thread::get_id(), own);
    sum = answer;
    caller.stop();
  };
  tally.tell(&Tally::add, 2);
  tally.ask(caller, Callback<int, std::thread::id>{check}, &Tally::read);
  caller.run();
  thread.stop();
  EXPECT_EQ(sum, 3);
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
