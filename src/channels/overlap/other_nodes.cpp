#include "channels/overlap/other_nodes.h"

#include "channels/retention/retention.h"

namespace fanlight::channels {

void OtherNodes::set(std::vector<NodeCard> cards) {
  const std::lock_guard lock{mutex_};
  cards_ = std::move(cards);
  is_empty_ = cards_.empty();
}

bool OtherNodes::admit_in_company(const ChannelId& channel, bool is_from_sql) {
  if (is_internal(channel)) return true;
  const bool is_retained_here = is_retained(config_, channel);
  const std::lock_guard lock{mutex_};
  bool is_missed = false;
  for (const NodeCard& other : cards_) {
    const bool is_alike = own_.retains_alike(other);
    if (is_retained_here && is_alike) continue;
    if (other.is_in_cluster()) return false;
    const bool shares_database = own_.has_database() && other.has_database();
    const bool may_be_retained_there =
        !is_alike && channel.realm == Realm::shared && other.may_retain(channel.name);
    if (may_be_retained_there && !(is_retained_here && shares_database)) return false;
    const bool is_relayed = is_from_sql && shares_database && !is_retained_here && !own_.is_in_cluster();
    is_missed |= !is_relayed;
  }
  if (is_missed) unshared_.add(channel.name);
  return true;
}

ChannelSketch OtherNodes::take_unshared() {
  const std::lock_guard lock{mutex_};
  return std::exchange(unshared_, {});
}

}  // namespace fanlight::channels
