#pragma once

#include <deque>
#include <string>
#include <vector>

#include <absl/container/node_hash_map.h>

#include "base/fairness/fair_queue.h"
#include "base/fairness/fair_share.h"
#include "base/fairness/owner_memo.h"
#include "drivers/postgres/session.h"

namespace fanlight::postgres {

// A pool of sessions, opened as they are needed, each lent for a whole transaction. Only an open session is
// lent, so work takes whichever comes first: one that is given back, or a new one. An owner is the caller on
// whose behalf work runs. Owners take turns, and none gets more than half of the sessions that can be had, so
// one caller's slow queries keep only that caller waiting.
//
// The last quarter of the sessions is a reserve, so that several such callers cannot hold them all. It is not
// lent to an owner whose work was slow lately, and one who has much of it waiting comes last.
class Pool : Pinned {
  struct Borrower;
  using Entry = std::pair<const Owner, Borrower>;

 public:
  // A bounded pool, as used for requests, fails work as `busy` when it has waited too long or too much is
  // queued.
  enum class Waiting : char { bounded, unbounded };

  // The use of one session for one transaction. It ends with the first batch that leaves no transaction open,
  // or when it is destroyed unused. Send each further batch without waiting for anything else: later the
  // session might have reconnected, and would run the batch outside its transaction.
  class Lease {
   public:
    Lease(Pool& pool, Entry& owner, DatabaseSession& session, bool is_reserve)
        : pool_{pool}, owner_{owner}, session_{&session}, since_{pool.loop_.now()}, is_reserve_{is_reserve} {}
    Lease(Lease&& other) noexcept
        : pool_{other.pool_},
          owner_{other.owner_},
          session_{std::exchange(other.session_, nullptr)},
          since_{other.since_},
          is_reserve_{other.is_reserve_} {}
    ~Lease();

    Async<BatchResult> run(Batch batch);

    // For work that can be repeated: the statement timeout to use in place of `usual`. If a shorter one runs
    // out, ask for another lease, which will not be from the reserve.
    [[nodiscard]] Duration timeout(Duration usual) const;

   private:
    friend class Pool;

    Pool& pool_;
    Entry& owner_;
    DatabaseSession* session_;  // null once the lease has ended
    Instant since_;
    bool is_reserve_;
  };
  using Loan = Result<Lease, DatabaseError>;

  Pool(net::Loop& loop, const SessionOptions& options, size_t size, Waiting waiting);

  // Waits for the owner's turn and a free session. Within one owner's work, each `source` has its turn too.
  Async<Loan> lend(Owner owner, Owner source = {});

  // Whether the owner has much work waiting, or has had slow work lately.
  [[nodiscard]] bool is_heavy(Owner owner) const;
  [[nodiscard]] bool has_work_of(Owner owner) const { return owners_.contains(owner); }

  void forget_statements() { connections_->outdate_statements(); }

 private:
  struct Waiter {
    Callback<Loan> done;
    Instant deadline;
    FairShare<>::Claim place;
  };

  struct Borrower {
    FairQueue<Waiter> waiting;
    size_t backlog = 0;  // how many are waiting
    size_t running = 0;
    bool is_in_line = false;
  };

  void queue_or_forget(Entry& entry);
  [[nodiscard]] size_t usable_sessions() const;
  [[nodiscard]] size_t most_per_owner() const;
  [[nodiscard]] bool is_slow(Owner owner) const;
  // Null if nobody may have the session.
  [[nodiscard]] std::deque<Entry*>* next_line(bool is_reserve);
  void dispatch();
  void open_more();
  void on_connected(const std::optional<DatabaseError>& error);
  void take_back(Lease& lease);
  void fail_waiting(const DatabaseError& error, Instant due_by);

  net::Loop& loop_;
  bool is_bounded_;
  std::shared_ptr<Connections> connections_;
  std::deque<DatabaseSession> sessions_;
  std::vector<DatabaseSession*> idle_;  // the most recently used last
  FairShare<> waiting_;
  absl::node_hash_map<Owner, Borrower> owners_;
  std::deque<Entry*> line_;
  std::deque<Entry*> heavy_line_;  // of those who were passed over for the reserve
  size_t lent_outside_reserve_ = 0;
  OwnerMemo<bool> slow_owners_;
  bool is_dispatching_ = false;
  bool is_pausing_ = false;  // after a failed dial
  net::Timer pause_;
  net::Timer expiry_;
};

}  // namespace fanlight::postgres
