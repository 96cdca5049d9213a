#pragma once

#include <string>
#include <string_view>

#include <absl/container/btree_map.h>

#include "config/config.h"
#include "net/http/http.h"

// What an app's backend signs with its secret.
namespace fanlight::protocols::pusher {

// A call's query parameters, with the names in lower case.
using Parameters = absl::btree_map<std::string, std::string>;

[[nodiscard]] std::string signature_of(const config::PusherApp& app, std::string_view text);

// Whether a client's `auth` is the app's key and its signature of the text.
[[nodiscard]] bool is_vouched_for(const config::PusherApp& app, std::string_view auth, std::string_view text);

// The query of a call that the app has signed, or what is wrong with the call. `prefix` is pusher.path.
[[nodiscard]] Result<Parameters> verify_call(const config::PusherApp& app, const net::HttpRequest& request,
                                             std::string_view prefix);

}  // namespace fanlight::protocols::pusher
