#pragma once

#include <uv.h>

#include "net/loop.h"

namespace fanlight::net {

// A loop whose clock stands still until the test advances it.
class ManualLoop : public Loop {
 public:
  ManualLoop() { manual_now_ = monotonic_now(); }

  // Runs what is posted, and whatever that posts in turn.
  void settle() {
    do {
      uv_run(native(), UV_RUN_NOWAIT);
    } while (has_tasks());
  }

  // Fires each timer that falls due within the span, in their order and at their own times.
  void advance(Duration span) {
    const Instant end = now() + span;
    for (settle(); Timer* timer = first_due(end); settle()) {
      manual_now_ = timer->manual_due_;
      const Duration interval{uv_timer_get_repeat(timer->handle_.get())};
      timer->manual_due_ = interval > 0ms ? now() + interval : never;
      timer->task_();
    }
    manual_now_ = end;
  }

 private:
  bool has_tasks() {
    const std::lock_guard lock{posted_mutex_};
    return !posted_.empty() || !turn_end_.empty();
  }

  Timer* first_due(Instant end) {
    Timer* first = nullptr;
    const auto keep_earlier = [](uv_handle_t* handle, void* found) {
      if (handle->type != UV_TIMER || uv_is_closing(handle) != 0) return;
      auto* timer = static_cast<Timer*>(handle->data);
      Timer*& earliest = *static_cast<Timer**>(found);
      if (earliest == nullptr || timer->manual_due_ < earliest->manual_due_) earliest = timer;
    };
    uv_walk(native(), keep_earlier, static_cast<void*>(&first));
    return first != nullptr && first->manual_due_ <= end ? first : nullptr;
  }
};

}  // namespace fanlight::net
