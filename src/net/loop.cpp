#include "net/loop.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include <fmt/core.h>
#include <uv.h>

#include "base/check.h"

namespace fanlight::net {
namespace {

// Posted tasks may post more without end, so after this long the turn ends and the rest wait for the next.
constexpr auto max_task_time = 2ms;

thread_local const Loop* running_loop = nullptr;

void require_uv(int status) {
  if (status < 0) throw std::runtime_error{fmt::format("the event loop failed: {}", uv_strerror(status))};
}

template <class Kind, class Init, class... Arguments>
Handle<Kind> open_handle(uv_loop_t* loop, void* owner, Init init, Arguments... arguments) {
  std::unique_ptr<Kind, decltype(&std::free)> memory{static_cast<Kind*>(std::malloc(sizeof(Kind))),
                                                     std::free};
  if (!memory) throw std::bad_alloc{};
  require_uv(init(loop, memory.get(), arguments...));
  memory->data = owner;
  return Handle<Kind>{memory.release()};
}

}  // namespace

void HandleCloser::operator()(void* handle) const {
  uv_close(static_cast<uv_handle_t*>(handle), [](uv_handle_t* closed) { std::free(closed); });
}

Loop::Loop() : native_{std::make_unique<uv_loop_t>()}, bell_{::eventfd(0, EFD_CLOEXEC)} {
  if (!bell_.is_open()) require_uv(uv_translate_sys_error(errno));
  require_uv(uv_loop_init(native()));
  native()->data = this;
  wake_ = open_handle<uv_poll_t>(native(), this, uv_poll_init, bell_.number());
  uv_poll_start(wake_.get(), UV_READABLE, [](uv_poll_t* wake, int /*status*/, int /*ready*/) {
    eventfd_t rings = 0;
    ::eventfd_read(static_cast<Loop*>(wake->data)->bell_.number(), &rings);
  });
  stay_awake_ = open_handle<uv_idle_t>(native(), this, uv_idle_init);
  before_sleep_ = open_handle<uv_prepare_t>(native(), this, uv_prepare_init);
  uv_prepare_start(before_sleep_.get(),
                   [](uv_prepare_t* hook) { static_cast<Loop*>(hook->data)->finish_turn(); });
}

Loop::~Loop() {
  wake_.reset();
  before_sleep_.reset();
  stay_awake_.reset();
  while (offloaded_ > 0) uv_run(native(), UV_RUN_ONCE);
  posted_.clear();
  uv_run(native(), UV_RUN_NOWAIT);
  uv_loop_close(native());
}

void Loop::run() {
  check_thread();
  runner_ = std::this_thread::get_id();
  running_loop = this;
  uv_run(native(), UV_RUN_DEFAULT);
  running_loop = nullptr;
  runner_ = std::thread::id{};
}

void Loop::check_thread() const {
  const std::thread::id runner = runner_.load(std::memory_order_relaxed);
  CHECK(runner == std::thread::id{} || runner == std::this_thread::get_id());
}

void Loop::stop() const { uv_stop(native()); }

void Loop::post(Task task) {
  std::unique_lock lock{posted_mutex_};
  const bool may_be_asleep = posted_.empty() && running_loop != this;
  posted_.push_back(std::move(task));
  lock.unlock();
  if (may_be_asleep) ::eventfd_write(bell_.number(), 1);
}

Async<> Loop::sleep(Duration span) {
  Pending<> woken;
  // Resuming destroys the timer, which its own task must not do.
  Timer timer{*this, [this, &woken] { post(woken.callback()); }};
  timer.start(span);
  co_await woken;
}

void Loop::offload(Task work) {
  struct Job : uv_work_t {
    Task work;
  };
  ++offloaded_;
  uv_queue_work(
      native(), new Job{{}, std::move(work)}, [](uv_work_t* job) { static_cast<Job*>(job)->work(); },
      [](uv_work_t* job, int /*status*/) {
        --static_cast<Loop*>(job->loop->data)->offloaded_;
        delete static_cast<Job*>(job);
      });
}

bool Loop::run_posted() {
  {
    const std::lock_guard lock{posted_mutex_};
    running_.swap(posted_);
  }
  const bool any = !running_.empty();
  for (Task& task : running_) std::exchange(task, nullptr)();
  running_.clear();
  return any;
}

void Loop::finish_turn() {
  const Instant limit = monotonic_now() + max_task_time;
  while (run_posted() && monotonic_now() < limit) {
  }
  running_.swap(turn_end_);
  for (Task& task : running_) task();
  running_.clear();
  std::unique_lock lock{posted_mutex_};
  const bool has_more = !posted_.empty() || !turn_end_.empty();
  lock.unlock();
  has_more ? uv_idle_start(stay_awake_.get(), [](uv_idle_t*) {}) : uv_idle_stop(stay_awake_.get());
}

Timer::Timer(Loop& loop, Task task)
    : task_{std::move(task)}, handle_{open_handle<uv_timer_t>(loop.native(), this, uv_timer_init)} {}

void Timer::start(Duration delay) { arm(delay, 0ms); }

void Timer::repeat(Duration interval) { arm(interval, interval); }

void Timer::stop() {
  loop().check_thread();
  uv_timer_stop(handle_.get());
  manual_due_ = never;
}

const Loop& Timer::loop() const { return *static_cast<const Loop*>(handle_->loop->data); }

void Timer::arm(Duration delay, Duration interval) {
  loop().check_thread();
  delay = std::max(delay, 1ms);  // a timer that restarts itself with no delay would never let libuv poll
  if (loop().manual_now_) {
    manual_due_ = loop().now() + delay;
    return uv_timer_set_repeat(handle_.get(), interval.count());
  }
  uv_update_time(handle_->loop);
  uv_timer_start(
      handle_.get(), [](uv_timer_t* timer) { static_cast<Timer*>(timer->data)->task_(); }, delay.count(),
      interval.count());
}

Watch::Watch(Loop& loop, int descriptor, Listener& listener)
    : listener_{listener}, handle_{open_handle<uv_poll_t>(loop.native(), this, uv_poll_init, descriptor)} {}

void Watch::want(Events events) {
  if (std::exchange(wanted_, events) == events) return;
  const auto report = [](uv_poll_t* poll, int status, int ready) {
    Watch& watch = *static_cast<Watch*>(poll->data);
    if (status < 0) {
      watch.wanted_ = {};
      ready = UV_READABLE | UV_WRITABLE;
    }
    watch.listener_.on_ready({.read = (ready & UV_READABLE) != 0, .write = (ready & UV_WRITABLE) != 0});
  };
  require_uv(uv_poll_start(handle_.get(), (events.read ? UV_READABLE : 0) | (events.write ? UV_WRITABLE : 0),
                           report));
}

SignalWatch::SignalWatch(Loop& loop, int signal, Task task)
    : task_{std::move(task)}, handle_{open_handle<uv_signal_t>(loop.native(), this, uv_signal_init)} {
  require_uv(uv_signal_start(
      handle_.get(), [](uv_signal_t* watch, int) { static_cast<SignalWatch*>(watch->data)->task_(); },
      signal));
}

}  // namespace fanlight::net
