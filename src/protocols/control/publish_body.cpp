#include "protocols/control/publish_body.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/json/json.h"
#include "base/saved_text.h"
#include "config/config.h"
#include "protocols/session/channel_text.h"

namespace fanlight::protocols {
namespace {

// Both limits count a message once for each of its channels.
constexpr size_t max_messages_in_call = 10'000;
constexpr size_t max_data_in_call = 64 * megabyte;

struct PublishItem {
  Json channel, channels, event, data, from, messages;
  size_t key_count = 0;
};

// An unknown key is refused: a misspelt `event` would otherwise be published as `message`.
Result<PublishItem, Denial> read_item(Json json) {
  static constexpr std::array<std::pair<std::string_view, Json PublishItem::*>, 6> keys{
      {{"channel", &PublishItem::channel},
       {"data", &PublishItem::data},
       {"event", &PublishItem::event},
       {"from", &PublishItem::from},
       {"channels", &PublishItem::channels},
       {"messages", &PublishItem::messages}}};
  if (!json.is(Json::Type::object)) return denied(400, "a message must be a JSON object");
  PublishItem item;
  for (const Json::Member& member : json.children()) {
    const auto* known =
        std::ranges::find_if(keys, [&](const auto& each) { return member.key.equals(each.first); });
    if (known == keys.end())
      return denied(400, "a message's keys are channel or channels, event, data and from");
    item.*known->second = member.value;
    ++item.key_count;
  }
  return item;
}

Result<std::string, Denial> read_label(std::string_view key, Json value) {
  if (!value.has_value()) return {};
  auto text = value.as_string();
  if (text && is_event_name(*text)) return std::move(*text);
  return denied(400, fmt::format("{} must be {}", key, event_name_rule));
}

class CallReader {
 public:
  CallReader(size_t max_message_size, Instant now) : max_message_size_{max_message_size}, accepted_{now} {}

  Result<void, Denial> add(const PublishItem& item) {
    if (item.messages.exists()) return denied(400, "a batch cannot hold a batch");
    if (item.channel.has_value() == item.channels.has_value())
      return denied(400, "give either channel or channels");
    if (!item.data.exists()) return denied(400, "data is missing");
    if (item.data.raw().size() > max_message_size_)
      return denied(413, fmt::format("data may have {} bytes (hub.max_message_size)", max_message_size_));
    auto event = read_label("event", item.event);
    auto from = read_label("from", item.from);
    if (!event || !from) return fail_with(event ? from.error() : event.error());

    channels::Message message{.data = std::string{item.data.raw()},
                              .user = std::move(*from),
                              .event = std::move(*event),
                              .time = time_,
                              .accepted = accepted_};
    if (item.channel.has_value()) return add_to(item.channel, std::move(message));
    if (!item.channels.is(Json::Type::array) || item.channels.children() == std::default_sentinel)
      return denied(400, "channels must be a list of at least one name");
    for (const auto& channel : item.channels.children()) {
      if (auto added = add_to(channel.value, channels::Message{message}); !added) return added;
    }
    return {};
  }

  void expect(size_t count) { messages_.reserve(std::min(count, max_messages_in_call)); }
  [[nodiscard]] std::vector<channels::Message> take() { return std::move(messages_); }

 private:
  Result<void, Denial> add_to(Json channel, channels::Message&& message) {
    message.channel.name = channel.as_string().value_or("");
    if (!is_channel_name(message.channel.name))
      return denied(400, fmt::format("a channel's name must be {}", channel_name_rule));
    data_bytes_ += message.data.size();
    if (messages_.size() == max_messages_in_call || data_bytes_ > max_data_in_call) {
      return denied(
          413, fmt::format(
                   "a call may publish {} messages, with {} bytes of data; each channel of a message counts",
                   max_messages_in_call, max_data_in_call));
    }
    messages_.push_back(std::move(message));
    return {};
  }

  size_t max_message_size_;
  WallTime time_ = wall_now();
  Instant accepted_;
  std::vector<channels::Message> messages_;
  size_t data_bytes_ = 0;
};

}  // namespace

Result<std::vector<channels::Message>, Denial> read_publish_call(std::string_view body,
                                                                 size_t max_message_size, Instant now) {
  const auto json = parse_saved_json(body);
  if (!json) return denied(400, "the body is not JSON: " + json.error());
  if (!json->is(Json::Type::object)) return denied(400, R"(the body must be a message, or {"messages":[…]})");
  const auto whole = read_item(*json);
  if (!whole) return fail_with(whole.error());

  CallReader reader{max_message_size, now};
  if (!whole->messages.exists()) {
    if (const auto added = reader.add(*whole); !added) return fail_with(added.error());
    return reader.take();
  }
  if (whole->key_count > 1 || !whole->messages.is(Json::Type::array))
    return denied(400, "a batch has the one key messages, which is a list");
  size_t index = 0;
  for (const auto& member : whole->messages.children()) {
    if (index == 0) reader.expect(body.size() / member.value.raw().size());
    const auto added =
        read_item(member.value).and_then([&](const PublishItem& item) { return reader.add(item); });
    if (!added)
      return denied(added.error().status, fmt::format("messages[{}]: {}", index, added.error().message));
    ++index;
  }
  return reader.take();
}

}  // namespace fanlight::protocols
