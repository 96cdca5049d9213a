#include "net/sockets/connection_budget.h"

#include "base/monitoring/metrics.h"

namespace fanlight::net {
namespace {

const Counter evictions_total{
    "fanlight_evicted_connections_total",
    "Connections that were closed because their owner held most of a short budget."};

}  // namespace

ConnectionBudget::Holding::~Holding() {
  const std::lock_guard lock{budget_.mutex_};
  claim_.release();
}

void ConnectionBudget::Holding::set(size_t amount) {
  const std::lock_guard lock{budget_.mutex_};
  if (!is_evicted_) budget_.share_.grant(claim_, connection_.owner(), amount);
}

bool ConnectionBudget::Holding::try_set(size_t amount) {
  const std::lock_guard lock{budget_.mutex_};
  const Owner owner = connection_.owner();
  const auto evict = [this](Holding& other) { budget_.evict(other); };
  if (is_evicted_ ||
      (amount > claim_.amount() && !budget_.share_.make_room(owner, amount - claim_.amount(), evict)))
    return false;
  budget_.share_.grant(claim_, owner, amount);
  return true;
}

bool ConnectionBudget::evict_one_for(Owner asker) {
  const std::lock_guard lock{mutex_};
  if (share_.total() == 0) return false;
  Holding& newest = *share_.newest_of_largest();
  if (!share_.yields_to(asker, newest.claim_.amount())) return false;
  newest.claim_.release();
  evict(newest);
  return true;
}

// The lock keeps the holding from being destroyed during this call.
void ConnectionBudget::evict(Holding& holding) {
  holding.is_evicted_ = true;
  evictions_total.add();
  holding.connection_.loop().post([weak = holding.weak_from_this(), setting = setting_] {
    if (const auto evicted = weak.lock()) evicted->connection_.evict(setting);
  });
}

}  // namespace fanlight::net
