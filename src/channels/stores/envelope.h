#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "channels/message.h"

// A stored message is its data and an envelope: a JSON object with `time` in milliseconds, and any of
// `event`, `user`, `node` and `connection`, `imported_origin`, and `channel` if it is only passing through
// the one that it is stored in. SQL writes envelopes too, so this is part of the stores' format.
namespace fanlight::channels {

[[nodiscard]] std::string envelope_of(const Message& message);

[[nodiscard]] std::shared_ptr<Message> stored_message(const ChannelId& channel, Position position,
                                                      std::string_view envelope, std::string_view data);

}  // namespace fanlight::channels
