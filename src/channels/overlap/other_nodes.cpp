#include "channels/overlap/other_nodes.h"

#include "base/monitoring/log.h"
#include "channels/retention/retention.h"

namespace fanlight::channels {

void OtherNodes::set(std::vector<OtherNode> nodes) {
  const std::lock_guard lock{mutex_};
  nodes_ = std::move(nodes);
  is_empty_ = nodes_.empty();
  if (nodes_.empty()) has_warned_ = false;
}

bool OtherNodes::admit_in_company(const ChannelId& channel, bool is_from_sql) {
  if (is_internal(channel)) return true;
  const bool is_retained_here = policy_of(config_, channel).is_retained;
  const std::lock_guard lock{mutex_};
  bool is_missed = false;
  for (const auto& [other, shares_database] : nodes_) {
    const bool is_alike = own_.retains_alike(other);
    const bool is_in_shared_store = is_retained_here && shares_database;
    if (is_in_shared_store && is_alike) continue;
    const bool may_be_retained_there =
        is_alike ? is_retained_here
                 : channel.realm == Realm::shared && other.may_retain(channel.name, config_.channels);
    if (other.is_in_cluster() || (may_be_retained_there && !is_in_shared_store)) {
      warn_of_refusal();
      return false;
    }
    const bool is_relayed = is_from_sql && shares_database && !is_retained_here && !own_.is_in_cluster();
    is_missed |= !is_relayed;
  }
  if (is_missed) unshared_.add(channel.name);
  return true;
}

// The caller holds the mutex.
void OtherNodes::warn_of_refusal() {
  if (std::exchange(has_warned_, true)) return;
  log::warning(
      "publishes are refused or held back, since another Fanlight that uses this database or the folder {} "
      "keeps their channels where they would not arrive; that ends when it stops. If the two are "
      "independent, "
      "give each its own database and server.data_dir, or set cluster.backend = \"none\"",
      config_.server.data_dir.string());
}

ChannelSketch OtherNodes::take_unshared() {
  const std::lock_guard lock{mutex_};
  return std::exchange(unshared_, {});
}

}  // namespace fanlight::channels
