#include "channels/stores/envelope.h"

#include "base/json/json_writer.h"

namespace fanlight::channels {

std::string envelope_of(const Message& message) {
  const auto& origin = message.origin;
  return json_object("time", message.time.time_since_epoch().count(), "event", unless_empty(message.event),
                     "user", unless_empty(message.user), "node", only_if(origin.number != 0, origin.node),
                     "connection", only_if(origin.number != 0, origin.number));
}

std::shared_ptr<Message> stored_message(const ChannelId& channel, Position position,
                                        std::string_view envelope, std::string_view data) {
  auto message = std::make_shared<Message>(
      Message{.channel = channel, .data = std::string{data}, .position = position, .time = {}});
  for (const auto& [key, value] : Json::parse(envelope).value_or(Json{}).children()) {
    const std::string_view name = key.raw();
    if (name == R"("time")") message->time = WallTime{Duration{value.as_int().value_or(0)}};
    if (name == R"("channel")") message->channel = {value.as_string().value_or(channel.name)};
    if (name == R"("user")") message->user = value.as_string().value_or("");
    if (name == R"("event")") message->event = value.as_string().value_or("");
    if (name == R"("node")") message->origin.node = value.as_uint().value_or(0);
    if (name == R"("connection")") message->origin.number = value.as_uint().value_or(0);
    if (name == R"("imported_origin")") message->imported_origin = value.as_string().value_or("");
  }
  return message;
}

}  // namespace fanlight::channels
