#pragma once

#include <memory>
#include <mutex>
#include <string_view>

#include "base/fairness/fair_share.h"
#include "net/sockets/connection.h"

namespace fanlight::net {

// A FairShare of something that connections hold, on all workers. A connection that is evicted is closed, and
// told the setting. Any thread may use it.
class ConnectionBudget : Pinned {
 public:
  // What one connection holds. Its handler must be the only owner of this.
  class Holding : public std::enable_shared_from_this<Holding>, Pinned {
   public:
    Holding(ConnectionBudget& budget, Connection& connection) : budget_{budget}, connection_{connection} {}
    ~Holding();

    // Holds the amount for the connection's present owner, whether or not there is room.
    void set(size_t amount);
    // As set(), but growth may evict others. If it is refused, the former amount stays.
    [[nodiscard]] bool try_set(size_t amount);

   private:
    friend class ConnectionBudget;

    ConnectionBudget& budget_;
    Connection& connection_;
    FairShare<Holding>::Claim claim_{this};
    bool is_evicted_ = false;
  };

  // `setting` must be a literal.
  ConnectionBudget(size_t limit, std::string_view setting) : setting_{setting}, share_{limit} {}

  // Evicts the newest connection of whoever holds most, if that is much more than the asker holds.
  [[nodiscard]] bool evict_one_for(Owner asker);

 private:
  void evict(Holding& holding);

  std::string_view setting_;
  std::mutex mutex_;
  FairShare<Holding> share_;
};

}  // namespace fanlight::net
