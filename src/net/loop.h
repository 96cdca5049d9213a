#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/async.h"
#include "base/callback.h"
#include "base/descriptor.h"
#include "base/pinned.h"
#include "base/time.h"

struct uv_loop_s;
struct uv_prepare_s;
struct uv_idle_s;
struct uv_timer_s;
struct uv_poll_s;
struct uv_signal_s;

// One event loop for each worker thread, on libuv. Everything made on a loop belongs to its thread and must
// be destroyed before it; only Loop::post may be called from elsewhere.
namespace fanlight::net {

// libuv frees a handle only after the loop has let go of it.
struct HandleCloser {
  void operator()(void* handle) const;
};
template <class Kind>
using Handle = std::unique_ptr<Kind, HandleCloser>;

// The event loop. Each turn handles the sockets that are ready, then the posted tasks, and then the tasks
// given to at_turn_end(). Work left for the turn's end is batched under load, and still immediate at rest.
class Loop : Pinned {
 public:
  Loop();
  ~Loop();

  void run();
  void stop() const;

  // Aborts if another thread is running the loop. Before it runs and after it has stopped, a loop belongs to
  // whoever holds it.
  void check_thread() const;

  // May be called from any thread. Tasks run in the order in which they were posted.
  void post(Task task);

  template <class... Answer, class... Value>
  void answer(Callback<Answer...> callback, Value... values) {
    post([callback = std::move(callback), ... values = std::move(values)]() mutable {
      callback(std::move(values)...);
    });
  }

  // Returns a callback for any thread, which passes its answer to `callback` on this loop.
  template <class... Answer>
  [[nodiscard]] Callback<Answer...> answering(Callback<Answer...> callback) {
    return [this, callback = std::move(callback)](Answer... values) mutable {
      answer(std::move(callback), std::forward<Answer>(values)...);
    };
  }

  // The time for deadlines and ages, which a test's ManualLoop sets by hand.
  [[nodiscard]] Instant now() const { return manual_now_ ? *manual_now_ : monotonic_now(); }

  Async<> sleep(Duration span);

  // Runs work that takes long on one of libuv's helper threads. It must own all that it uses, and may post to
  // this loop, which waits for it before it is destroyed.
  void offload(Task work);

  // For commands: runs the loop until the coroutine has ended.
  template <class Value>
  [[nodiscard]] Value run_until(Async<Value> work) {
    std::optional<Value> value;
    Scope scope;
    post([&] { scope.spawn(keep_and_stop(std::move(work), value)); });
    run();
    return std::move(*value);
  }

  void at_turn_end(Task task) { turn_end_.push_back(std::move(task)); }

  [[nodiscard]] uv_loop_s* native() const { return native_.get(); }

 private:
  friend class ManualLoop;
  friend class Timer;

  template <class Value>
  Async<> keep_and_stop(Async<Value> work, std::optional<Value>& value) {
    value.emplace(co_await std::move(work));
    stop();
  }

  void finish_turn();
  bool run_posted();

  std::unique_ptr<uv_loop_s> native_;
  std::atomic<std::thread::id> runner_{std::thread::id{}};  // no thread unless it is running
  // The eventfd by which other threads wake the loop. libuv's own wake-up spins until the sending thread has
  // left its call, and on a shared core the sender cannot run during that spin. That took 40% of the server's
  // time in small REST reads.
  Descriptor bell_;
  Handle<uv_poll_s> wake_;
  Handle<uv_prepare_s> before_sleep_;
  Handle<uv_idle_s> stay_awake_;
  std::mutex posted_mutex_;
  std::vector<Task> posted_;
  std::vector<Task> running_;
  std::vector<Task> turn_end_;
  size_t offloaded_ = 0;
  std::optional<Instant> manual_now_;  // set in a ManualLoop, which then also fires the timers
};

// Runs a task after a delay or at intervals. The task may restart or stop the timer, but not destroy it.
class Timer : Pinned {
 public:
  Timer(Loop& loop, Task task);

  // start() and repeat() each replace the previous schedule.
  void start(Duration delay);
  void repeat(Duration interval);
  void stop();

  [[nodiscard]] const Loop& loop() const;

 private:
  friend class ManualLoop;

  void arm(Duration delay, Duration interval);

  Task task_;
  Instant manual_due_ = never;
  Handle<uv_timer_s> handle_;
};

// Reports that a descriptor is ready, for as long as it is. Destroy it before closing the descriptor.
class Watch : Pinned {
 public:
  struct Events {
    bool read = false;
    bool write = false;
    bool operator==(const Events&) const = default;
  };

  class Listener {
   public:
    // An error counts as ready for both and ends the watch until the next want().
    virtual void on_ready(Events ready) = 0;

   protected:
    ~Listener() = default;
  };

  Watch(Loop& loop, int descriptor, Listener& listener);

  void want(Events events);
  [[nodiscard]] Events wanted() const { return wanted_; }

 private:
  Listener& listener_;
  Handle<uv_poll_s> handle_;
  Events wanted_;
};

class SignalWatch : Pinned {
 public:
  SignalWatch(Loop& loop, int signal, Task task);

 private:
  Task task_;
  Handle<uv_signal_s> handle_;
};

}  // namespace fanlight::net
