#include "channels/memory/history.h"

#include <algorithm>

#include "channels/broker.h"
#include "config/channel_rules.h"
#include "config/realms.h"

namespace fanlight::channels {
namespace {

// About what any protocol's frame for the message takes.
size_t frame_size(const Message& message) {
  constexpr size_t envelope = 64;
  return envelope + message.channel.name.size() + message.user.size() + message.event.size() +
         message.data.size();
}

}  // namespace

HistoryLimits history_limits(const config::Config& config, const ChannelId& channel) {
  HistoryLimits limits{config.hub.history, config.hub.max_history_per_channel, config.hub.history_ttl};
  if (const auto lifetime =
          config::cache_lifetime(config, static_cast<std::uint32_t>(channel.realm), channel.name))
    return {*lifetime > 0ms ? 1U : 0U, config.hub.max_message_size + 8 * kilobyte, *lifetime};
  if (channel.realm != Realm::shared) return limits;
  if (const auto* count = config::ruled(config.channels, &config::ChannelRule::history, channel.name))
    limits.count = *count;
  if (const auto* age = config::ruled(config.channels, &config::ChannelRule::history_ttl, channel.name))
    limits.age = *age;
  return limits;
}

void History::add(MessagePtr message) {
  if (limits_.count == 0 || limits_.age == 0ms) return;
  frame_bytes_ += frame_size(*message);
  messages_.push_back(std::move(message));
  set_limits(limits_);
}

void History::set_limits(HistoryLimits limits) {
  limits_ = limits;
  while (size() > limits_.count || frame_bytes_ > limits_.bytes) drop_oldest();
}

void History::drop_oldest() {
  frame_bytes_ -= frame_size(*messages_.front());
  messages_.pop_front();
}

void History::drop_expired(Instant now) {
  while (size() > 0 && next_expiry() <= now) drop_oldest();
}

std::vector<MessagePtr> History::newest(size_t count) const {
  if (count == 0) return {};
  return {messages_.end() - static_cast<std::ptrdiff_t>(count), messages_.end()};
}

std::vector<MessagePtr> History::page_after(std::uint64_t seq, size_t max_count) const {
  std::vector<MessagePtr> page;
  size_t bytes = 0;
  auto next =
      std::ranges::partition_point(messages_, [seq](const auto& kept) { return kept->position.seq <= seq; });
  for (; next != messages_.end() && page.size() < max_count && bytes < history_page_bytes; ++next) {
    bytes += frame_size(**next);
    page.push_back(*next);
  }
  return page;
}

}  // namespace fanlight::channels
