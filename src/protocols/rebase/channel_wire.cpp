#include "protocols/rebase/channel_wire.h"

#include <fmt/format.h>

#include "base/json/json_writer.h"
#include "base/text.h"
#include "data/query/values/utc_time.h"
#include "net/websocket/websocket_frames.h"
#include "protocols/session/channel_text.h"

namespace fanlight::protocols::rebase {
namespace {

// Appends the start of a frame: its type and its channel.
std::string& start_frame(std::string& out, std::string_view type, const channels::ChannelId& channel) {
  append_all(out, R"({"type":")", type, R"(","channel":)");
  append_json_string(out, channel.name);
  return out;
}

void append_event(std::string& out, const channels::Message& message) {
  append_json_members(out, "event", message.event.empty() ? "message" : std::string_view{message.event});
}

void append_sender(std::string& out, const channels::Message& message) {
  if (message.origin.number != 0) {
    identity::append_text(out += R"(,"senderId":")", message.origin);
    out += '"';
  } else if (!message.imported_origin.empty()) {
    append_json_members(out, "senderId", message.imported_origin);
  }
}

void append_user_and_time(std::string& out, const channels::Message& message) {
  append_json_members(out, "from", unless_empty(message.user), "ts", message.time.time_since_epoch().count());
}

template <bool resumes>
void encode_broadcast(std::string& out, const channels::Message& message) {
  static thread_local std::string head;
  head.clear();
  append_event(start_frame(head, "broadcast", message.channel), message);
  if (resumes || message.is_retained) append_json_members(head, "seq", message.position.seq);
  if (resumes) {
    append_sender(head, message);
    append_user_and_time(head, message);
  }
  head += R"(,"payload":)";
  net::append_frame_header(out, net::Opcode::text, head.size() + message.data.size() + 1);
  append_all(out, head, message.data, "}");
}

template <bool resumes>
void encode_ack(std::string& out, const channels::Message& message) {
  if (!resumes && !message.is_retained) return;
  net::append_frame(
      out, net::Opcode::text,
      json_object("type", "broadcast_ack", "channel", message.channel.name, "seq", message.position.seq));
}

template <bool resumes>
void encode_removal(std::string& out, const channels::ChannelId& channel) {
  constexpr Refusal cause{"CHANNEL_FORBIDDEN", "access to this channel has ended"};
  const std::string frame = resumes ? json_object("type", "channel_left", "channel", channel.name, "code",
                                                  cause.code, "message", cause.message)
                                    : channel_error_frame(channel.name, cause);
  net::append_frame(out, net::Opcode::text, frame);
}

// Each entry's verified user, or null. It stands beside the states, where no client can write it.
void append_roster_users(std::string& out, const channels::Roster& roster) {
  out += R"(,"users":{)";
  for (const auto& [who, state] : roster) {
    identity::append_text(out += '"', who);
    out += R"(":)";
    if (state->user.empty()) {
      out += "null";
    } else {
      append_json_string(out, state->user);
    }
    out += ',';
  }
  if (!roster.empty()) out.pop_back();
  out += '}';
}

template <bool resumes>
void encode_roster(std::string& out, const channels::ChannelId& channel, const channels::Roster& roster) {
  std::string frame;
  append_states_json(start_frame(frame, "presence_state", channel) += R"(,"presences":)", roster);
  if (resumes) append_roster_users(frame, roster);
  net::append_frame(out, net::Opcode::text, frame += '}');
}

template <bool resumes>
void encode_roster_diff(std::string& out, const channels::ChannelId& channel,
                        const channels::RosterDiff& diff) {
  std::string frame;
  append_states_json(start_frame(frame, "presence_diff", channel) += R"(,"joins":)", diff.joins);
  append_states_json(frame += R"(,"leaves":)", diff.leaves);
  if (resumes) append_roster_users(frame, diff.joins);
  net::append_frame(out, net::Opcode::text, frame += '}');
}

}  // namespace

const channels::Dialect& dialect_for(Capabilities capabilities) {
  static constexpr channels::RosterEncoding rosters{encode_roster<false>, encode_roster_diff<false>};
  static constexpr channels::RosterEncoding rosters_with_users{encode_roster<true>, encode_roster_diff<true>};
  static constexpr channels::Dialect plain{encode_broadcast<false>, encode_removal<false>,
                                           channels::encode_nothing, &rosters};
  static constexpr channels::Dialect acknowledging{encode_broadcast<false>, encode_removal<false>,
                                                   encode_ack<false>, &rosters};
  static constexpr channels::Dialect resuming{encode_broadcast<true>, encode_removal<true>, encode_ack<true>,
                                              &rosters_with_users};
  if (capabilities.resume) return resuming;
  return capabilities.channel_seq ? acknowledging : plain;
}

Result<channels::ChannelId> parse_channel(Json payload) {
  std::string name = payload["channel"].as_string().value_or("");
  if (!is_channel_name(name)) return fail(fmt::format("payload.channel must be {}", channel_name_rule));
  return channels::ChannelId{std::move(name)};
}

Result<channels::Start> parse_start(Json payload) {
  if (const Json since = payload["since"]; since.has_value()) {
    const auto epoch = since["epoch"].as_string();
    const auto seq = since["seq"].as_uint();
    if (!epoch || !seq) return fail("payload.since must have a string epoch and a whole seq");
    return channels::Position{channels::parse_epoch(*epoch), *seq};
  }
  const Json last = payload["last"];
  if (last.has_value() && !last.as_uint()) return fail("payload.last must be a whole number, 0 or more");
  return channels::LastMessages{last.as_uint().value_or(0)};
}

Result<channels::Message> parse_broadcast(Json payload, channels::ChannelId channel) {
  const Json event = payload["event"];
  auto name = event.has_value() ? event.as_string() : "";
  if (!name || !is_event_name(*name)) return fail(fmt::format("payload.event must be {}", event_name_rule));
  const Json data = payload["payload"];
  return channels::Message{.channel = std::move(channel),
                           .data = std::string{data.exists() ? data.raw() : "null"},
                           .event = std::move(*name)};
}

std::string joined_frame(std::string_view request_id, const channels::ChannelId& channel,
                         const channels::Participant::Subscribed& subscribed, bool is_retained) {
  return json_object("type", "channel_joined", "channel", channel.name, "requestId",
                     only_if(!request_id.empty(), raw_json(request_id)), "epoch",
                     channels::to_text(subscribed.position.epoch), "seq", subscribed.position.seq, "gap",
                     subscribed.has_gap, "replayed", subscribed.replayed, "retained", is_retained);
}

std::string published_frame(std::string_view request_id, const channels::Receipt& receipt) {
  return reply_frame(
      "PUBLISH_SUCCESS", request_id,
      json_object("epoch", channels::to_text(receipt.position.epoch), "seq", receipt.position.seq));
}

std::string history_frame(const channels::ChannelId& channel, const channels::HistoryPage* page,
                          bool is_retained, bool resumes) {
  std::string frame;
  append_json_members(start_frame(frame, "channel_history", channel), "retained", is_retained);
  frame += R"(,"messages":[)";
  if (page == nullptr) return frame += "]}";
  for (const channels::MessagePtr& message : page->messages) {
    append_json_members(frame += '{', "seq", message->position.seq);
    append_event(frame, *message);
    append_sender(frame, *message);
    if (resumes) append_user_and_time(frame, *message);
    data::UtcTime::of(message->time).append_iso(frame += R"(,"at":")");
    frame.append(R"(","payload":)").append(message->data) += "},";
  }
  if (!page->messages.empty()) frame.pop_back();
  append_json_members(frame += ']', "latestSeq", page->newest.seq, "epoch",
                      only_if(resumes, channels::to_text(page->newest.epoch)));
  return frame += '}';
}

std::string head_count_frame(const channels::ChannelId& channel, size_t connections) {
  return json_object("type", "presence_state", "channel", channel.name, "presences", json_object(), "count",
                     connections);
}

std::string channel_error_frame(std::string_view channel, Refusal refusal) {
  const JsonText payload = json_object("error", error_json(refusal), "channel", unless_empty(channel));
  return json_object("type", "error", "channel", unless_empty(channel), "payload", payload, "error",
                     message_json(refusal.message));
}

}  // namespace fanlight::protocols::rebase
