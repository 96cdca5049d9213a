#pragma once

#include <thread>

#include "net/loop.h"

namespace fanlight::net {

// A loop with a thread of its own, for work that all workers share. Declare it before whatever is made on
// its loop, and stop it before any of that, or a loop that it posts to, is destroyed.
class LoopThread : Pinned {
 public:
  [[nodiscard]] Loop& loop() { return loop_; }

  void start() { thread_ = std::jthread{&Loop::run, &loop_}; }

  void stop() {
    loop_.post([this] { loop_.stop(); });
    thread_.join();
  }

 private:
  Loop loop_;
  std::jthread thread_;
};

}  // namespace fanlight::net
