#pragma once

#include <future>
#include <thread>

#include "net/loop.h"

namespace fanlight::net {

// A loop with a thread of its own, for work that all workers share. Several services may share one. Declare
// it before them, and stop it before any of them, or a loop that they answer to, is destroyed.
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

// Owns a `Part` that belongs to one loop, and is the only way to it from other threads. The part is plain
// single-threaded code. Calls from one thread reach it in their order, and their arguments are moved over.
//
//   service.tell(&Counter::add, 5);
//   service.ask(worker_loop, Callback<int>{print}, &Counter::read, "name");  // read("name", callback)
template <class Part>
class Service : Pinned {
 public:
  // The part is made of the loop and the arguments, before the loop runs.
  template <class... Argument>
  explicit Service(Loop& loop, Argument&&... arguments)
      : loop_{loop}, part_{loop, std::forward<Argument>(arguments)...} {}

  template <class Method, class... Argument>
  void tell(Method method, Argument... arguments) {
    loop_.post([this, method = std::move(method), ... arguments = std::move(arguments)]() mutable {
      std::invoke(method, part_, std::move(arguments)...);
    });
  }

  // The method's last parameter is a callback, whose answer is passed to `done` on the caller's loop.
  template <class... Answer, class Method, class... Argument>
  void ask(Loop& caller, Callback<Answer...> done, Method method, Argument... arguments) {
    tell(std::move(method), std::move(arguments)..., caller.answering(std::move(done)));
  }

  // Blocks until the method has run its last parameter, a Task. It is for starting and stopping.
  // After `patience` it returns anyway, and the task then does nothing.
  template <class Method>
  void wait_for(Method method, std::optional<Duration> patience = {}) {
    std::promise<void> done;
    const std::future<void> is_done = done.get_future();
    tell(std::move(method), Task{[done = std::move(done)]() mutable { done.set_value(); }});
    if (!patience) return is_done.wait();
    is_done.wait_for(*patience);
  }

  // For wiring before the loop runs, for the loop's own thread, and for members that say that any thread
  // may use them.
  [[nodiscard]] Part& part() { return part_; }
  [[nodiscard]] const Part& part() const { return part_; }

 private:
  Loop& loop_;
  Part part_;
};

}  // namespace fanlight::net
