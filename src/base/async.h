#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include <boost/intrusive/list.hpp>

#include "base/callback.h"
#include "base/pinned.h"

// Coroutines, for logic that waits several times and should still read top to bottom:
//
//   Async<int> Counter::count(std::string table) {
//     Pending<Rows> rows;
//     session_.run(count_sql(table), rows.callback());
//     co_return (co_await rows).number();
//   }
//
// A coroutine stays on one thread. It is cancelled by being destroyed while it waits, which destroys its
// locals. GCC 12 destroys a lambda's captures and a braced temporary twice if they stand in an expression
// with co_await, so give those a name first. `./dev lint` checks that.
namespace fanlight {

// A coroutine that starts when it is awaited or given to a Scope. Whoever awaits it owns it.
template <class Value = void>
class [[nodiscard]] Async {
  template <class Returned>
  struct ReturnsValue {
    void return_value(Returned returned) { value.emplace(std::move(returned)); }
    std::optional<Returned> value;
  };
  struct ReturnsNothing {
    void return_void() {}
  };

 public:
  struct promise_type : std::conditional_t<std::is_void_v<Value>, ReturnsNothing, ReturnsValue<Value>> {
    struct Finish : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> ended) noexcept {
        return ended.promise().waiter;
      }
    };

    Async get_return_object() { return Async{std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    Finish final_suspend() noexcept { return {}; }
    void unhandled_exception() { std::terminate(); }

    std::coroutine_handle<> waiter = std::noop_coroutine();
  };

  Async(Async&& other) noexcept : frame_{std::exchange(other.frame_, nullptr)} {}
  Async& operator=(Async&&) = delete;
  ~Async() {
    if (frame_) frame_.destroy();
  }

  // A coroutine that ends without waiting returns here, so a loop over many of them needs no stack.
  [[nodiscard]] bool await_ready() {
    frame_.resume();
    return frame_.done();
  }
  void await_suspend(std::coroutine_handle<> waiter) { frame_.promise().waiter = waiter; }
  Value await_resume() {
    if constexpr (!std::is_void_v<Value>) return std::move(*frame_.promise().value);
  }

 private:
  explicit Async(std::coroutine_handle<promise_type> frame) : frame_{frame} {}

  std::coroutine_handle<promise_type> frame_;
};

// The answer of a call that takes a callback. It may be awaited once, before or after the answer has come.
// The callback must be run on the coroutine's thread, and does nothing once this is destroyed.
template <class Value = void>
class Pending : Pinned {
  using Stored = std::conditional_t<std::is_void_v<Value>, std::monostate, Value>;

 public:
  ~Pending() { state_->waiter = nullptr; }

  [[nodiscard]] auto callback() {
    return [state = state_]<class... Answer>(Answer&&... answer) {
      state->value.emplace(std::forward<Answer>(answer)...);
      if (state->waiter) std::exchange(state->waiter, nullptr).resume();
    };
  }

  struct Awaiter {
    [[nodiscard]] bool await_ready() const { return pending.state_->value.has_value(); }
    void await_suspend(std::coroutine_handle<> waiter) const { pending.state_->waiter = waiter; }
    Value await_resume() const {
      if constexpr (!std::is_void_v<Value>) return std::move(*pending.state_->value);
    }

    Pending& pending;
  };
  Awaiter operator co_await() { return {*this}; }

 private:
  struct State {
    std::optional<Stored> value;
    std::coroutine_handle<> waiter;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// Owns running coroutines, and cancels them when it is destroyed. Declare it after every member that they
// use. A coroutine must not destroy or cancel its own scope.
class Scope : Pinned {
 public:
  ~Scope() { cancel(); }

  // Runs the coroutine until it first waits.
  void spawn(Async<> work) { run(std::move(work)); }

  template <class Value>
  void spawn(Async<Value> work, Callback<Value> done) {
    run(pass_on(std::move(work), std::move(done)));
  }

  void cancel() {
    while (!running_.empty())
      std::coroutine_handle<Root::promise_type>::from_promise(running_.front()).destroy();
  }

  [[nodiscard]] bool is_idle() const { return running_.empty(); }

 private:
  // Stays in the scope's list until it ends, and then frees itself.
  struct Root {
    struct promise_type
        : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
      promise_type(Scope& scope, const Async<>& /*work*/) { scope.running_.push_back(*this); }

      Root get_return_object() { return {}; }
      std::suspend_never initial_suspend() { return {}; }
      std::suspend_never final_suspend() noexcept { return {}; }
      void return_void() {}
      void unhandled_exception() { std::terminate(); }
    };
  };

  template <class Value>
  static Async<> pass_on(Async<Value> work, Callback<Value> done) {
    done(co_await std::move(work));
  }

  Root run(Async<> work) { co_await std::move(work); }

  boost::intrusive::list<Root::promise_type, boost::intrusive::constant_time_size<false>> running_;
};

}  // namespace fanlight
