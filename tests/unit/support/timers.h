#pragma once

#include <algorithm>

#include <uv.h>

#include "net/loop.h"

namespace fanlight {

// Brings each running timer of the loop nearer by `span`, and then runs one turn without waiting. A timer
// fires once at most. Real time passes too, so a test may rely on a timer's silence only if it is hours away.
inline void advance_timers(const net::Loop& loop, Duration span) {
  const auto bring_nearer = [](uv_handle_t* handle, void* by) {
    if (handle->type != UV_TIMER || uv_is_active(handle) == 0) return;
    auto* timer = reinterpret_cast<uv_timer_t*>(handle);
    const std::uint64_t left = uv_timer_get_due_in(timer);
    const std::uint64_t passed = std::min<std::uint64_t>(left, static_cast<Duration*>(by)->count());
    uv_timer_start(timer, timer->timer_cb, left - passed, uv_timer_get_repeat(timer));
  };
  uv_walk(loop.native(), bring_nearer, &span);
  uv_run(loop.native(), UV_RUN_NOWAIT);
}

}  // namespace fanlight
