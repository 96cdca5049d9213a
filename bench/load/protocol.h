#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/json.h"
#include "load/loads.h"

namespace fanlight::load {

// What a load's sockets say and expect in one protocol. Channels go by number.
struct Protocol {
  std::string_view path;
  std::string_view upgrade_headers;  // whole lines, beside those of every upgrade

  // The JSON in an answer, or nothing if the frame needs no attention.
  std::string_view (*unwrap)(std::string_view text) = [](std::string_view text) { return text; };

  std::string (*greeting)(std::string_view token);  // null if the server speaks first
  bool (*is_welcome)(Json answer);

  // The frames that subscribe, and the one answer that they get.
  std::vector<std::string> (*subscription)(size_t channel);
  bool (*is_subscribed)(Json answer);

  // A publisher either subscribes and hears nothing, or does not and has each publish acknowledged.
  bool publishes_as_member;
  std::string (*publication)(std::uint64_t number, size_t channel, std::string_view data);

  // A delivery starts with this, and then the channel's name.
  std::string_view delivery_start;
  bool (*is_delivery)(std::string_view text, size_t channel, std::uint64_t seq, std::string_view data);

  // Subscribers read Server-Sent Events, in which a frame is an event, and the publisher speaks RealWeb.
  bool is_event_stream = false;

  // In place of `subscription`, for one that is signed for the socket that the welcome names.
  std::string (*signed_subscription)(size_t channel, Json welcome, std::string_view secret) = nullptr;
};

[[nodiscard]] const Protocol& protocol_of(const Run& run);

}  // namespace fanlight::load
