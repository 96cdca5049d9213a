#include "channels/broker/pruner.h"

#include "base/monitoring/metrics.h"

namespace fanlight::channels {
namespace {

constexpr Duration pruning_interval = 2s;
constexpr Duration longest_pause_between_walks = 10min;

// Appends wait while the store prunes, so it is given little at a time.
constexpr size_t channels_at_a_time = 500;
constexpr size_t deletions_at_a_time = 5000;

const Counter store_pruned_total{"fanlight_store_pruned_total",
                                 "Stored messages that this server has deleted as too old or too many."};

}  // namespace

Pruner::Pruner(net::Loop& loop, const config::Config& config, RetainingStore& store, StoreLane& lane)
    : loop_{loop}, config_{config}, store_{store}, lane_{lane} {
  scope_.spawn(run());
}

Async<> Pruner::run() {
  Instant grown_at = loop_.now() - 2 * longest_pause_between_walks;
  for (Instant next_walk = loop_.now();;) {
    co_await loop_.sleep(pruning_interval);
    const Instant now = loop_.now();
    if (!due_.empty()) next_walk = grown_at = now;
    if (!lane_.is_open() || now < next_walk) continue;
    const StoreResult<> pruned = co_await prune_round();
    if (!pruned) lane_.on_failure(pruned.error());
    if (pruned && walked_to_.empty())
      next_walk = now + std::min<Instant::duration>((now - grown_at) / 2, longest_pause_between_walks);
  }
}

// Prunes the channels that have grown, and the next few of the walk.
Async<StoreResult<>> Pruner::prune_round() {
  const auto keys = co_await store_.list(walked_to_, channels_at_a_time);
  if (!keys) co_return fail_with(keys.error());
  walked_to_ = keys->size() < channels_at_a_time ? "" : keys->back();
  due_.insert(keys->begin(), keys->end());
  std::vector<std::string> round(due_.begin(), due_.end());
  due_.clear();

  std::vector<Pruning> chosen;
  while (true) {
    for (; !round.empty() && chosen.size() < channels_at_a_time; round.pop_back()) {
      const ChannelPolicy policy = policy_of(config_, channel_of_key(round.back()));
      if (policy.is_retained) chosen.push_back({std::move(round.back()), policy.limits});
    }
    if (chosen.empty() || !lane_.is_open()) co_return {};
    const auto deleted = co_await store_.prune(chosen, deletions_at_a_time);
    if (!deleted) co_return fail_with(deleted.error());
    store_pruned_total.add(*deleted);
    if (*deleted < deletions_at_a_time) chosen.clear();
  }
}

}  // namespace fanlight::channels
