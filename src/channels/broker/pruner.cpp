#include "channels/broker/pruner.h"

#include "base/metrics.h"

namespace fanlight::channels {
namespace {

constexpr auto pruning_interval = 2s;

// Appends wait while the store prunes, so it is given little at a time.
constexpr size_t channels_at_a_time = 500;
constexpr size_t deletions_at_a_time = 5000;

const Counter store_pruned_total{"fanlight_store_pruned_total",
                                 "Stored messages that this server has deleted as too old or too many."};

}  // namespace

Pruner::Pruner(net::Loop& loop, const config::Config& config, RetainingStore& store, StoreLane& lane)
    : config_{config}, store_{store}, lane_{lane}, timer_{loop, [this] { walk_on(); }} {
  rest();
}

void Pruner::walk_on() {
  if (!lane_.is_open()) return rest();
  store_.list(walked_to_, channels_at_a_time,
              [this](const Result<std::vector<std::string>, StoreFailure>& keys) {
                if (!keys) return give_up(keys.error());
                walked_to_ = keys->size() < channels_at_a_time ? "" : keys->back();
                due_.insert(keys->begin(), keys->end());
                round_.assign(due_.begin(), due_.end());
                due_.clear();
                prune_due();
              });
}

void Pruner::prune_due() {
  chosen_.clear();
  for (; !round_.empty() && chosen_.size() < channels_at_a_time; round_.pop_back()) {
    if (const auto retention = retention_of(config_, round_.back()))
      chosen_.push_back({std::move(round_.back()), *retention});
  }
  prune_chosen();
}

void Pruner::prune_chosen() {
  if (chosen_.empty() || !lane_.is_open()) return rest();
  store_.prune(chosen_, deletions_at_a_time, [this](const Result<size_t, StoreFailure>& deleted) {
    if (!deleted) return give_up(deleted.error());
    store_pruned_total.add(*deleted);
    *deleted < deletions_at_a_time ? prune_due() : prune_chosen();
  });
}

void Pruner::rest() { timer_.start(pruning_interval); }

void Pruner::give_up(const StoreFailure& failure) {
  lane_.on_failure(failure);
  rest();
}

}  // namespace fanlight::channels
