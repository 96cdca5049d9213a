#pragma once

#include "protocols/rebase/session.h"

namespace fanlight::protocols::rebase {

// Serves a frame about a channel or its presence.
void serve_channel_frame(Session& session, const Frame& frame);

}  // namespace fanlight::protocols::rebase
