#pragma once

#include <string_view>
#include <vector>

#include "channels/message.h"
#include "protocols/session/admission.h"

namespace fanlight::protocols {

// Parses the body of POST /api/publish into one message for each channel of each item, in order. The whole
// body is checked first. A failure names the faulty item.
[[nodiscard]] Result<std::vector<channels::Message>, Denial> read_publish_call(std::string_view body,
                                                                               size_t max_message_size,
                                                                               Instant now);

}  // namespace fanlight::protocols
