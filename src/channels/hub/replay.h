#pragma once

#include <vector>

#include "channels/hub/feed.h"

namespace fanlight::channels {

// Encodes the messages a page at a time, as the socket takes them. Until then it keeps them alive, history
// or not, so they count as unread output: each once, however many replays on this thread hold it.
// `on_last_page`, if there is one, runs in the middle of a write, so it only posts.
[[nodiscard]] net::Pager replay_pager(std::vector<MessagePtr> messages, Encoding encoding, Task on_last_page);

}  // namespace fanlight::channels
