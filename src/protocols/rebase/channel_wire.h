#pragma once

#include "channels/hub/participant.h"
#include "protocols/rebase/wire.h"

// The frames of channels and presence. Names are any text, so they are always escaped.
namespace fanlight::protocols::rebase {

[[nodiscard]] const channels::Dialect& dialect_for(Capabilities capabilities);

// The failures name the field.
[[nodiscard]] Result<channels::ChannelId> parse_channel(Json payload);
[[nodiscard]] Result<channels::Start> parse_start(Json payload);
[[nodiscard]] Result<channels::Message> parse_broadcast(Json payload, channels::ChannelId channel);

[[nodiscard]] std::string joined_frame(std::string_view request_id, const channels::ChannelId& channel,
                                       const channels::Participant::Subscribed& subscribed, bool is_retained);
[[nodiscard]] std::string published_frame(std::string_view request_id, const channels::Receipt& receipt);

// If `page` is null, the frame says that the channel keeps no history.
[[nodiscard]] std::string history_frame(const channels::ChannelId& channel, const channels::HistoryPage* page,
                                        bool is_retained, bool resumes);
[[nodiscard]] std::string head_count_frame(const channels::ChannelId& channel, size_t connections);

// If `channel` is empty, the frame names no channel.
[[nodiscard]] std::string channel_error_frame(std::string_view channel, Refusal refusal);

}  // namespace fanlight::protocols::rebase
