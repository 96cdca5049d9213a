#include "data/read/lock_waits.h"

#include <algorithm>

#include "base/monitoring/metrics.h"

namespace fanlight::data {
namespace {

constexpr Duration first_lock_wait = 100ms;
constexpr int most_lock_wait_doublings = 4;

const Gauge lock_waiters{"fanlight_database_lock_waiters", "Requests that wait for a lock in the database."};

}  // namespace

LockWaits::Ticket::~Ticket() {
  pass_turn();
  if (has_waited_) lock_waiters.add(-1);
}

bool LockWaits::Ticket::must_wait(Key key) {
  if (std::exchange(key_, key) != key) pass_turn();
  return !turn_in_ && waits_.queues_.contains(key);
}

void LockWaits::Ticket::note_passed() {
  turn_in_.reset();
  const auto found = waits_.queues_.find(key_);
  if (found == waits_.queues_.end()) return;
  for (Waiter& waiter : std::exchange(found->second->waiters, {}))
    waits_.loop_.answer(std::move(waiter.resume), false);
  waits_.queues_.erase(found);
}

void LockWaits::Ticket::note_locked() {
  ++setbacks_;
  pass_turn();
  std::shared_ptr<Queue>& queue = waits_.queues_[key_];
  if (!queue) queue = std::make_shared<Queue>(Queue{key_});
}

Async<bool> LockWaits::Ticket::wait() {
  if (!std::exchange(has_waited_, true)) lock_waiters.add(1);
  const auto found = waits_.queues_.find(key_);
  if (found != waits_.queues_.end()) {
    const std::shared_ptr<Queue> queue = found->second;
    bool has_turn = !std::exchange(queue->is_turn_taken, true);
    if (!has_turn) {
      Pending<bool> resumed;
      queue->waiters.push_back({resumed.callback(), deadline_});
      has_turn = co_await resumed;
    }
    if (has_turn) turn_in_ = queue;
  }
  co_return waits_.loop_.now() < deadline_;
}

// Waiters have no timers, since a turn always ends soon.
void LockWaits::Ticket::pass_turn() {
  const std::shared_ptr<Queue> queue = std::exchange(turn_in_, nullptr);
  if (!queue) return;
  const Instant now = waits_.loop_.now();
  queue->is_turn_taken = false;
  for (Waiter& waiter : std::exchange(queue->waiters, {})) {
    if (waiter.deadline <= now) {
      waits_.loop_.answer(std::move(waiter.resume), false);
    } else if (!std::exchange(queue->is_turn_taken, true)) {
      waits_.loop_.answer(std::move(waiter.resume), true);
    } else {
      queue->waiters.push_back(std::move(waiter));
    }
  }
  const auto found = waits_.queues_.find(queue->key);
  if (!queue->is_turn_taken && found != waits_.queues_.end() && found->second == queue)
    waits_.queues_.erase(found);
}

Owner LockWaits::Ticket::owner(Owner asker) const { return turn_in_ ? owner_named("lock waiters") : asker; }

Duration LockWaits::Ticket::lock_timeout() const {
  if (!turn_in_) return first_lock_wait;
  const Duration left =
      std::max(std::chrono::ceil<Duration>(deadline_ - waits_.loop_.now()), first_lock_wait);
  return std::min(first_lock_wait * (1 << std::min(setbacks_, most_lock_wait_doublings)), left);
}

}  // namespace fanlight::data
