#pragma once

#include <deque>
#include <memory>

#include <absl/container/flat_hash_map.h>

#include "base/fairness/owner.h"
#include "drivers/postgres/pool.h"

namespace fanlight::data {

// Keeps work that needs one of the application's locks from occupying the sessions that others need.
//
// A transaction waits only briefly for a lock, and is then rolled back. From then on, all work with the same
// key waits here, without a session, and takes turns to try again. Those tries count as one owner in the
// pool. When any gets through, the rest go on as usual. A key is only a guess at what is locked, and a wrong
// guess costs a wait for one's turn.
class LockWaits : Pinned {
  struct Queue;

 public:
  using Key = size_t;

  // One request's dealings with locks, over all its attempts.
  class Ticket : Pinned {
   public:
    Ticket(LockWaits& waits, Duration patience) : waits_{waits}, deadline_{waits.loop_.now() + patience} {}
    ~Ticket();

    // Whether others have met a lock under this key, and it is not this ticket's turn. If so, give the lease
    // up unused, and call wait().
    [[nodiscard]] bool must_wait(Key key);

    // One of these two follows each attempt. After meeting a lock, call wait().
    void note_passed();
    void note_locked();

    // Waits for a turn, or until the lock has gone. False if the patience has run out.
    Async<bool> wait();

    // The owner under which the next attempt borrows its session.
    [[nodiscard]] Owner owner(Owner asker) const;

    // How long the next attempt may wait for a lock. It grows, so that a row which is always in demand is
    // got in the end.
    [[nodiscard]] Duration lock_timeout() const;

   private:
    void pass_turn();

    LockWaits& waits_;
    Instant deadline_;
    Key key_ = 0;
    std::shared_ptr<Queue> turn_in_;  // set while it is this ticket's turn
    int setbacks_ = 0;
    bool has_waited_ = false;
  };

  explicit LockWaits(net::Loop& loop) : loop_{loop} {}

 private:
  struct Waiter {
    Callback<bool> resume;  // with whether it has the turn
    Instant deadline;
  };

  struct Queue {
    Key key = 0;
    bool is_turn_taken = false;
    std::deque<Waiter> waiters;
  };

  net::Loop& loop_;
  absl::flat_hash_map<Key, std::shared_ptr<Queue>> queues_;
};

}  // namespace fanlight::data
