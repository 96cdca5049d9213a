#include "channels/memory/channel_table.h"

#include <algorithm>

#include "base/crypto.h"
#include "channels/hub/hub.h"

namespace fanlight::channels {
namespace {

const Gauge history_bytes{"fanlight_history_bytes", "Memory held by the history of all channels."};

}  // namespace

// Epochs count up from a random start, so that a restarted server does not reuse an earlier epoch.
ChannelTable::ChannelTable(const config::Config& config)
    : config_{config}, last_epoch_{random_number() / 2} {}

Result<Joined, HubError> ChannelTable::join(const ChannelId& id, MemoryBroker* worker, bool is_anonymous,
                                            const Start& start, Instant now) {
  Channel* channel = open(id, is_anonymous);
  if (channel == nullptr) return fail_with(HubError::too_many_channels);
  ++channel->members;
  if (!is_anonymous) ++channel->vouched_members;
  auto* audience = std::ranges::find(channel->audiences, worker, &Audience::worker);
  if (audience == channel->audiences.end()) audience = &channel->audiences.emplace_back(Audience{worker, 0});
  ++audience->members;

  channel->history.drop_expired(now);
  settle(*channel);
  const ResumePlan plan = plan_resume(start, channel->position, channel->history.size());
  return Joined{channel->position, plan.has_gap, channel->history.newest(plan.replay_count)};
}

void ChannelTable::leave(const ChannelId& id, MemoryBroker* worker, bool is_anonymous, Instant now) {
  Channel& channel = channels_.at(id);
  --channel.members;
  if (!is_anonymous) --channel.vouched_members;
  auto* audience = std::ranges::find(channel.audiences, worker, &Audience::worker);
  if (--audience->members == 0) channel.audiences.erase(audience);
  channel.last_used = now;
  if (channel.members == 0 && channel.history.max_age() == 0ms) return erase(channel);
  settle(channel);
}

Result<ChannelTable::Published, HubError> ChannelTable::publish(const std::shared_ptr<Message>& message) {
  Channel* channel = open(message->channel, message->is_anonymous);
  if (channel == nullptr) return fail_with(HubError::too_many_channels);
  ++channel->position.seq;
  message->position = channel->position;
  channel->last_used = message->accepted;
  channel->history.add(message);
  channel->link.unlink();
  settle(*channel);
  while (history_memory_ > config_.hub.max_history_total) {
    Channel& quietest = stocked_.front();
    quietest.history.drop_oldest();
    settle(quietest);
  }
  published_total.add();
  return Published{{channel->position, channel->members}, &channel->audiences};
}

HistoryPage ChannelTable::history(const ChannelId& id, std::uint64_t after, size_t max_count, Instant now) {
  const auto found = channels_.find(id);
  // A missing channel is created, so that the reader has a position to resume from.
  Channel* channel = found != channels_.end() ? &found->second : open(id, false);
  if (channel == nullptr) return {};
  if (channel->position.seq == 0) channel->last_used = now;
  channel->history.drop_expired(now);
  settle(*channel);
  return {channel->position, channel->history.page_after(after, max_count)};
}

void ChannelTable::start_new_epochs(const ChannelSketch& channels,
                                    absl::FunctionRef<void(const ChannelId&, MemoryBroker*)> tell) {
  for (auto& [id, channel] : channels_) {
    if (!channels.may_hold(id.name)) continue;
    channel.position = {Epoch{++last_epoch_}, 0};
    while (channel.history.size() > 0) channel.history.drop_oldest();
    settle(channel);
    for (const Audience& audience : channel.audiences) tell(id, audience.worker);
  }
}

void ChannelTable::renew_history_limits() {
  for (auto& [id, channel] : channels_) {
    channel.history.set_limits(history_bounds(config_, id));
    settle(channel);
  }
}

void ChannelTable::sweep(Instant now) {
  while (!due_sweeps_.empty() && due_sweeps_.begin()->first <= now) {
    Channel& channel = *due_sweeps_.begin()->second;
    due_sweeps_.erase(due_sweeps_.begin());
    channel.sweep_at = never;
    channel.history.drop_expired(now);
    const bool is_forgotten = channel.members == 0 && channel.last_used + channel.history.max_age() <= now;
    is_forgotten ? erase(channel) : settle(channel);
  }
}

ChannelTable::Channel* ChannelTable::open(const ChannelId& id, bool is_anonymous) {
  auto found = channels_.find(id);
  if (found == channels_.end()) {
    if (!make_room(is_anonymous ? anonymous_ : vouched_)) return nullptr;
    found = channels_.try_emplace(id, history_bounds(config_, id)).first;
    Channel& created = found->second;
    created.id = &found->first;
    created.position.epoch = Epoch{++last_epoch_};
    created.is_anonymous_only = is_anonymous;
    ++pool_of(created).size;
    channels_gauge.add(1);
    return &created;
  }
  Channel& channel = found->second;
  if (channel.is_anonymous_only && !is_anonymous && make_room(vouched_)) move_to_other_pool(channel);
  return &channel;
}

void ChannelTable::move_to_other_pool(Channel& channel) {
  --pool_of(channel).size;
  channel.is_anonymous_only = !channel.is_anonymous_only;
  ++pool_of(channel).size;
}

bool ChannelTable::make_room(Pool& pool) {
  if (pool.size < config_.hub.max_channels) return true;
  if (pool.unused.empty()) return false;
  erase(pool.unused.front());
  return true;
}

// Brings the byte count, the lists and the next sweep in line with what the channel now holds.
void ChannelTable::settle(Channel& channel) {
  const size_t memory = channel.history.memory();
  const size_t counted = std::exchange(channel.counted_memory, memory);
  history_memory_ += memory - counted;
  history_bytes.set(history_memory_);

  const bool is_stocked = memory > 0;
  if (!is_stocked && !channel.is_anonymous_only && channel.members > 0 && channel.vouched_members == 0) {
    move_to_other_pool(channel);
  }
  if (!is_stocked && (counted > 0 || channel.members > 0)) channel.link.unlink();
  if (!channel.link.is_linked()) {
    if (is_stocked) {
      stocked_.push_back(channel);
    } else if (channel.members == 0) {
      pool_of(channel).unused.push_back(channel);
    }
  }

  const Instant due = is_stocked             ? channel.history.next_expiry()
                      : channel.members == 0 ? channel.last_used + channel.history.max_age()
                                             : never;
  if (due < channel.sweep_at) {
    due_sweeps_.erase({channel.sweep_at, &channel});
    due_sweeps_.insert({channel.sweep_at = due, &channel});
  }
}

void ChannelTable::erase(Channel& channel) {
  history_memory_ -= channel.counted_memory;
  history_bytes.set(history_memory_);
  due_sweeps_.erase({channel.sweep_at, &channel});
  --pool_of(channel).size;
  channels_.erase(channels_.find(*channel.id));
  channels_gauge.add(-1);
}

}  // namespace fanlight::channels
