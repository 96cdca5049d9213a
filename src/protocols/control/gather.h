#pragma once

#include "protocols/services.h"

namespace fanlight::protocols {

// One node's answer to a question, both as JSON. `done` may run on any thread.
using Answerer = std::function<void(Json question, Callback<std::string> done)>;

// Asks every node the question, this node last, through `own`. The other nodes must have registered an
// Answerer under `topic`, which must be a string literal. `done` runs on this worker.
void ask_all_nodes(const Services& services, std::string_view topic, std::string question, Answerer own,
                   Callback<cluster::Replies> done);

}  // namespace fanlight::protocols
