#pragma once

#include "protocols/services.h"

namespace fanlight::protocols {

// One node's answer to a question, both as JSON. `done` may run on any thread.
using Answerer = std::function<void(Json question, Callback<std::string> done)>;

// Asks every node, this one last. The others must have their answerer under the topic, which is a literal.
// `done` runs on this worker.
void ask_all_nodes(const Services& services, std::string_view topic, std::string question, Answerer own,
                   Callback<cluster::Replies> done);

}  // namespace fanlight::protocols
