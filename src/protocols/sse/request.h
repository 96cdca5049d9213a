#pragma once

#include <string>
#include <vector>

#include "channels/resume.h"
#include "config/config.h"
#include "net/http/http.h"

namespace fanlight::protocols::sse {

// The facts about a request that decide the response's head, such as its CORS headers.
struct Asker {
  Asker(const net::HttpRequest& request, const config::ServerConfig& config);

  [[nodiscard]] net::HttpResponse with_cors(net::HttpResponse response) const;
  [[nodiscard]] net::HttpResponse stream_head() const;

  // An EventSource gives up for good at any status but 200. So it gets a 503 as a stream with one event.
  [[nodiscard]] net::HttpResponse refusal(int status, std::string_view cause) const;

  std::string origin;  // empty unless it is allowed
  bool is_allowed = false;
  bool is_trusted_with_cookies = false;
  bool is_event_source = false;
};

struct StreamRequest {
  struct Subscription {
    channels::ChannelId channel;
    channels::Start start;
  };

  std::vector<Subscription> subscriptions;
  std::string token;  // empty for a visitor
  bool has_token_in_url = false;
  bool is_unseen = false;  // hidden from presence, counts and webhooks
};

// A failure is the response to send.
[[nodiscard]] Result<StreamRequest, net::HttpResponse> read_stream_request(
    const net::HttpRequest& request, const Asker& asker, const config::EventStreamConfig& config);

}  // namespace fanlight::protocols::sse
