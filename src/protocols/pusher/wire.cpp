#include "protocols/pusher/wire.h"

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "protocols/pusher/names.h"

namespace fanlight::protocols::pusher {
namespace {

// The start of a frame, up to where its data goes.
std::string frame_head(std::string_view event, std::string_view channel, std::string_view user = {}) {
  std::string head = "{";
  append_json_members(head, "event", event, "channel", unless_empty(channel), "user_id", unless_empty(user));
  return head += R"(,"data":)";
}

void encode_event(std::string& out, const channels::Message& message) {
  std::string_view channel = message.channel.name;
  if (channel.starts_with(client_lane_prefix)) channel.remove_prefix(client_lane_prefix.size());
  const std::string head = frame_head(message.event, channel, message.user);
  net::append_frame_header(out, net::Opcode::text, head.size() + message.data.size() + 1);
  out.append(head).append(message.data) += '}';
}

// On an encrypted channel the Java library decrypts all data but "{}", even that of the server's own events,
// and throws on its event thread when it cannot. On Android an uncaught exception ends the app.
void encode_event_for_java(std::string& out, const channels::Message& message) {
  if (!is_encrypted(message.channel.name) || !message.event.starts_with("pusher_internal:"))
    encode_event(out, message);
}

std::string subscription_error_data(int status, std::string_view message) {
  const std::string_view type = status == 400   ? "InvalidRequest"
                                : status == 429 ? "LimitReached"
                                                : "AuthError";
  return json_object("type", type, "error", message, "status", status);
}

void encode_removal(std::string& out, const channels::ChannelId& channel) {
  net::append_frame(out, net::Opcode::text,
                    event_frame("pusher:subscription_error", channel.name,
                                subscription_error_data(403, "access has ended")));
}

// The parts of a member_state(), escaped as they stand in it.
struct EscapedMember {
  std::string_view id;
  std::string_view info;
};

// A quote inside the id is escaped twice, so the first match of `middle` is the real user_info key.
EscapedMember split_member(std::string_view state) {
  constexpr std::string_view start = R"("{\"user_id\":)";
  constexpr std::string_view middle = R"(,\"user_info\":)";
  constexpr std::string_view end = R"(}")";
  const std::string_view inside = state.substr(start.size(), state.size() - start.size() - end.size());
  const size_t id_size = inside.find(middle);
  return {.id = inside.substr(0, id_size), .info = inside.substr(id_size + middle.size())};
}

// The roster is how a presence channel says that the subscription succeeded.
void encode_members(std::string& out, const channels::ChannelId& channel, const channels::Roster& roster) {
  std::string ids =
      frame_head("pusher_internal:subscription_succeeded", channel.name) + R"("{\"presence\":{\"ids\":[)";
  std::string infos = R"(],\"hash\":{)";
  for (const auto& [who, state] : roster) {
    const auto [id, info] = split_member(state->json);
    ids.append(id) += ',';
    (infos.append(id) += ':').append(info) += ',';
  }
  if (!roster.empty()) {
    ids.pop_back();
    infos.pop_back();
  }
  infos += fmt::format(R"(}},\"count\":{}}}}}"}})", roster.size());
  net::append_frame_header(out, net::Opcode::text, ids.size() + infos.size());
  out.reserve(out.size() + ids.size() + infos.size());
  out.append(ids).append(infos);
}

void encode_member_changes(std::string& out, const channels::ChannelId& channel,
                           const channels::RosterDiff& diff) {
  for (const auto& [who, state] : diff.leaves) {
    net::append_frame(out, net::Opcode::text,
                      frame_head("pusher_internal:member_removed", channel.name) +
                          fmt::format(R"("{{\"user_id\":{}}}"}})", split_member(state->json).id));
  }
  for (const auto& [who, state] : diff.joins)
    net::append_frame(out, net::Opcode::text,
                      frame_head("pusher_internal:member_added", channel.name) + state->json + '}');
}

constexpr channels::RosterEncoding members{
    .whole = encode_members, .diff = encode_member_changes, .is_merged = false};

const channels::Dialect common_dialect{encode_event, encode_removal, channels::encode_nothing, &members};
const channels::Dialect java_dialect{encode_event_for_java, encode_removal, channels::encode_nothing,
                                     &members};

}  // namespace

Library library_named(std::string_view client) {
  if (client == "js") return Library::javascript;
  if (client == "java-client") return Library::java;
  return client == "pusher-dotnet-client" ? Library::dotnet : Library::other;
}

const channels::Dialect& dialect_for(Library library) {
  return library == Library::java ? java_dialect : common_dialect;
}

std::string profile_of(std::string_view uid, Json info) {
  return json_object("user_id", uid, "user_info", info);
}

channels::StatePtr member_state(std::string_view profile) {
  return std::make_shared<const channels::State>(channels::State{json_string(profile)});
}

std::string event_frame(std::string_view event, std::string_view channel, std::string_view data) {
  return json_object("event", event, "channel", unless_empty(channel), "data", data);
}

std::string error_frame(std::uint16_t code, std::string_view message) {
  return json_object("event", "pusher:error", "data",
                     json_object("code", only_if(code != 0, code), "message", message));
}

// pusher-js and Echo report pusher:subscription_error. The .NET library goes on waiting unless the event has
// its internal name. The others pass only pusher:error to their error handlers, so they get that too.
std::vector<std::string> subscription_error_frames(Library library, std::string_view channel, int status,
                                                   std::string_view message) {
  const std::string data = subscription_error_data(status, message);
  if (library == Library::dotnet) return {event_frame("pusher_internal:subscription_error", channel, data)};
  std::vector<std::string> frames;
  // encode_event_for_java() gives the reason for this exception.
  if (library != Library::java || !is_encrypted(channel))
    frames.push_back(event_frame("pusher:subscription_error", channel, data));
  if (library != Library::javascript)
    frames.push_back(error_frame(0, fmt::format("the subscription to {} is refused: {}", channel, message)));
  return frames;
}

std::string client_event_data(Json data) {
  if (data.is(Json::Type::string)) return std::string{data.raw()};
  return json_string(data.exists() ? data.raw() : "null");
}

std::string watchlist_frame(bool are_online, std::span<const std::string> uids) {
  const JsonText event = json_object("name", are_online ? "online" : "offline", "user_ids", uids);
  return event_frame("pusher_internal:watchlist_events", "", json_object("events", json_array(event)));
}

}  // namespace fanlight::protocols::pusher
