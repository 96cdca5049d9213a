#pragma once

#include "protocols/rebase/session.h"

namespace fanlight::protocols::rebase {

// Serves SAVE, DELETE or CHECK_UNIQUE_FIELD. The socket's following frames wait for the answer, so its writes
// happen in order and its reads see them.
void serve_write_frame(Session& session, const Frame& frame);

}  // namespace fanlight::protocols::rebase
