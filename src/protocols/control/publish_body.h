#pragma once

#include <string_view>
#include <vector>

#include "channels/message.h"
#include "net/http/http.h"

namespace fanlight::protocols {

// Parses the body of POST /api/publish into one message for each channel of each item, in order. The whole
// body is checked first. A failure is the response to send, and names the faulty item.
[[nodiscard]] Result<std::vector<channels::Message>, net::HttpResponse> read_publish_call(
    std::string_view body, size_t max_message_size);

}  // namespace fanlight::protocols
