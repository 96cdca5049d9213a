#include "protocols/realweb/wire.h"

#include <array>

#include <fmt/compile.h>
#include <fmt/format.h>

#include "base/json/json_writer.h"
#include "net/websocket/websocket_frames.h"

namespace fanlight::protocols::realweb {
namespace {

struct Fields {
  Json t, id, ch, data, token, since, epoch, last;
};

Fields read_fields(Json frame) {
  constexpr std::array<std::pair<std::string_view, Json Fields::*>, 8> names{{{"t", &Fields::t},
                                                                              {"id", &Fields::id},
                                                                              {"ch", &Fields::ch},
                                                                              {"data", &Fields::data},
                                                                              {"token", &Fields::token},
                                                                              {"since", &Fields::since},
                                                                              {"epoch", &Fields::epoch},
                                                                              {"last", &Fields::last}}};
  Fields fields;
  for (const Json::Member& member : frame.children()) {
    const std::string key = member.key.as_string().value_or("");
    for (const auto& [name, field] : names) {
      if (key == name) fields.*field = member.value;
    }
  }
  return fields;
}

Request::Type read_type(Json type) {
  using enum Request::Type;
  constexpr std::array<std::pair<std::string_view, Request::Type>, 7> names{{{"pub", pub},
                                                                             {"sub", sub},
                                                                             {"unsub", unsub},
                                                                             {"ping", ping},
                                                                             {"presence", presence},
                                                                             {"auth", auth},
                                                                             {"hello", hello}}};
  for (const auto& [name, known] : names) {
    if (type.equals(name)) return known;
  }
  return unknown;
}

std::string_view mistyped_field(const Fields& fields) {
  const auto is_not = [](Json field, Json::Type type) { return field.has_value() && !field.is(type); };
  if (!fields.t.is(Json::Type::string)) return "a frame is an object with a string t";
  if (is_not(fields.id, Json::Type::number)) return "id must be a number";
  if (is_not(fields.ch, Json::Type::string)) return "ch must be a string";
  if (is_not(fields.token, Json::Type::string)) return "token must be a string";
  if (is_not(fields.epoch, Json::Type::string)) return "epoch must be a string";
  if (fields.since.has_value() && !fields.since.as_uint()) return "since must be a whole number, 0 or more";
  if (fields.last.has_value() && !fields.last.as_uint() && fields.t.equals("sub")) {
    return "last must be a whole number, 0 or more";
  }
  return {};
}

// Sends the server's time with the expiry, so that a client whose clock is wrong can still refresh in time.
void add_expiry(JsonText& frame, const identity::Principal& principal) {
  frame.add("exp", raw_json(identity::expiry_json(principal.expires)), "now",
            wall_now().time_since_epoch() / 1s);
}

// The channel's name is written without escaping: only plain names reach this protocol's frames.
void encode_message(std::string& out, const channels::Message& message) {
  fmt::memory_buffer head;
  fmt::format_to(fmt::appender(head), FMT_COMPILE(R"({{"t":"msg","ch":"{}","seq":{},"ts":{})"),
                 message.channel.name, message.position.seq, message.time.time_since_epoch().count());
  if (!message.user.empty())
    fmt::format_to(fmt::appender(head), FMT_COMPILE(R"(,"from":{})"), json_string(message.user));
  head.append(std::string_view{R"(,"data":)"});

  constexpr size_t max_header_size = 10;
  const size_t size = head.size() + message.data.size() + 1;
  out.reserve(out.size() + max_header_size + size);
  net::append_frame_header(out, net::Opcode::text, size);
  out.append(head.data(), head.size()).append(message.data) += '}';
}

void encode_kick(std::string& out, const channels::ChannelId& channel) {
  net::append_frame(out, net::Opcode::text,
                    json_object("t", "kicked", "ch", channel.name, "reason", "forbidden"));
}

}  // namespace

Result<Request> parse_request(std::string_view text) {
  const auto frame = Json::parse(text);
  if (!frame) return fail(frame.error());
  const Fields fields = read_fields(*frame);
  if (const std::string_view problem = mistyped_field(fields); !problem.empty())
    return fail(std::string{problem});

  Request request{.type = read_type(fields.t),
                  .channel = fields.ch.as_string().value_or(""),
                  .token = fields.token.as_string().value_or(""),
                  .data = std::string{fields.data.raw()},
                  .start = channels::LastMessages{fields.last.as_uint().value_or(0)}};
  if (fields.id.exists()) request.id = fields.id.raw();
  if (const auto since = fields.since.as_uint()) {
    request.start = channels::Position{channels::parse_epoch(fields.epoch.as_string().value_or("")), *since};
  }
  return request;
}

Refusal refusal_for(channels::HubError error, const config::Config& config) {
  if (error == channels::HubError::too_many_subscriptions) {
    return {"limit", fmt::format("a connection may have {} subscriptions (realweb.max_channels)",
                                 config.realweb.max_channels)};
  }
  const bool is_outage = error == channels::HubError::unavailable || error == channels::HubError::in_doubt ||
                         error == channels::HubError::store_is_behind;
  return {error == channels::HubError::forbidden ? "forbidden"
          : is_outage                            ? "unavailable"
                                                 : "limit",
          channels::describe(error, config.hub)};
}

Refusal refusal_for(const identity::TokenError& error) {
  constexpr std::array codes{"tokens_not_enabled",  "token_malformed", "token_invalid",    "token_expired",
                             "token_not_yet_valid", "token_revoked",   "account_disabled", "forbidden",
                             "disconnected",        "unavailable",     "unavailable",      "unavailable"};
  return {codes.at(static_cast<size_t>(error.kind)), fmt::format("the token was refused: {}", error.cause)};
}

const channels::Dialect dialect{encode_message, encode_kick};

std::string welcome_frame(std::string_view id, identity::ConnectionId connection,
                          const identity::Principal& principal, const config::Config& config) {
  JsonText frame = json_object("t", "welcome", "id", raw_json(id), "v", 1, "sid", connection.number, "uid",
                               null_if_empty(principal.uid));
  add_expiry(frame, principal);
  frame.add("heartbeat", to_seconds(config.realweb.heartbeat), "max_message", config.hub.max_message_size,
            "rate", config.realweb.messages_per_second);
  return frame;
}

std::string subscribed_frame(std::string_view id, std::string_view channel,
                             const channels::Participant::Subscribed& subscribed) {
  return json_object("t", "ok", "id", raw_json(id), "ch", channel, "seq", subscribed.position.seq, "epoch",
                     channels::to_text(subscribed.position.epoch), "gap", subscribed.has_gap, "replayed",
                     subscribed.replayed);
}

std::string unsubscribed_frame(std::string_view id, std::string_view channel) {
  return json_object("t", "ok", "id", raw_json(id), "ch", channel);
}

std::string published_frame(std::string_view id, std::string_view channel, const channels::Receipt& receipt) {
  return json_object("t", "ok", "id", raw_json(id), "ch", channel, "seq", receipt.position.seq);
}

std::string presence_frame(std::string_view id, std::string_view channel,
                           const channels::Presence& presence) {
  return json_object("t", "ok", "id", raw_json(id), "ch", channel, "count", presence.connections, "users",
                     presence.users);
}

std::string refreshed_frame(std::string_view id, const identity::Principal& principal) {
  JsonText frame = json_object("t", "ok", "id", raw_json(id));
  add_expiry(frame, principal);
  return frame;
}

std::string pong_frame(std::string_view id) { return json_object("t", "pong", "id", raw_json(id)); }

std::string error_frame(std::string_view id, const Refusal& refusal) {
  return json_object("t", "err", "id", raw_json(id), "code", refusal.code, "msg", refusal.message);
}

}  // namespace fanlight::protocols::realweb
