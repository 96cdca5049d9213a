#include "channels/memory/history.h"

#include <algorithm>

#include "channels/broker.h"

namespace fanlight::channels {
namespace {

// About what any protocol's frame for the message takes.
size_t frame_size(const Message& message) {
  constexpr size_t envelope = 64;
  return envelope + message.channel.name.size() + message.user.size() + message.event.size() +
         message.data.size();
}

}  // namespace

void History::add(MessagePtr message) {
  if (limits_.count == 0 || limits_.age == 0ms) return;
  frame_bytes_ += frame_size(*message);
  messages_.push_back(std::move(message));
  trim();
}

void History::set_limits(Retention limits) {
  limits_ = limits;
  trim();
}

void History::trim() {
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
