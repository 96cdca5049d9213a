#pragma once

#include "base/json/json_writer.h"
#include "net/http/http_server.h"
#include "protocols/pusher/session.h"

// The signed HTTP API under /apps/ID.
namespace fanlight::protocols::pusher {

// The attributes that a call's `info` asks for.
struct Info {
  bool user_count = false;
  bool subscription_count = false;
  bool cache = false;

  // Only a call about one cache channel may ask for `cache`.
  [[nodiscard]] static Result<Info> parse(std::string_view list, bool has_cache = false);

  // Returns the JSON object with the counts added. Only presence channels have users.
  [[nodiscard]] JsonText added_to(JsonText object, std::string_view channel,
                                  channels::PresenceBoard::Tally tally) const;
};

// The most that a call within the app's limits can need.
[[nodiscard]] size_t max_call_size(const config::PusherApp& app, const config::HubConfig& hub);

void serve_call(const Venue& venue, const net::HttpRequest& request, const net::HttpReply& reply);

// POST /events and /batch_events, in events.cpp.
void trigger(const Venue& venue, std::string_view body, bool is_batch, const net::HttpReply& reply);

}  // namespace fanlight::protocols::pusher
