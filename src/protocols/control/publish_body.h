#pragma once

#include <string_view>
#include <vector>

#include "channels/message.h"
#include "net/http/http.h"

namespace fanlight::protocols {

// The body of POST /api/publish, as one message for each channel of each item, in order. It is checked whole,
// and the failure is the answer, which names the item.
[[nodiscard]] Result<std::vector<channels::Message>, net::HttpResponse> read_publish_call(
    std::string_view body, size_t max_message_size);

}  // namespace fanlight::protocols
