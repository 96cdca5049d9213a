#include "protocols/pusher/passes.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include "protocols/pusher/names.h"
#include "protocols/pusher/signatures.h"
#include "protocols/pusher/wire.h"

namespace fanlight::protocols::pusher {
namespace {

Result<channels::Member, Denial> read_member(const config::PusherApp& app, const User* user,
                                             std::string_view channel_data) {
  channels::Member member{.max_users = app.max_members};
  if (!channel_data.empty()) {
    const Json fields = Json::parse(channel_data).value_or(Json{});
    member.uid = fields["user_id"].as_id().value_or("");
    if (!identity::is_uid(member.uid))
      return denied(400, "channel_data must be JSON with a user_id of 1 to 128 bytes");
    member.profile = member_state(profile_of(member.uid, fields["user_info"]));
  } else if (user != nullptr) {
    member.uid = user->id;
    member.profile = member_state(user->profile);
  } else {
    return denied(400, "a presence channel needs channel_data, or a user who has signed in");
  }
  if ((channel_data.empty() ? user->profile.size() : channel_data.size()) > app.max_member_size)
    return denied(400, fmt::format("a member may have {} bytes (max_member_size)", app.max_member_size));
  return member;
}

}  // namespace

Result<User> read_sign_in(const config::PusherApp& app, identity::ConnectionId socket, Json request) {
  User user{.data = request["user_data"].as_string().value_or("")};
  if (!is_vouched_for(app, request["auth"].as_string().value_or(""),
                      fmt::format("{}::user::{}", socket_id_of(socket), user.data)))
    return fail("auth is not the app's signature of this socket and user_data");
  const Json fields = Json::parse(user.data).value_or(Json{});
  user.id = fields["id"].as_name().value_or("");
  if (!identity::is_uid(user.id))
    return fail("user_data must be JSON with an id that is a string of 1 to 128 bytes");
  user.profile = profile_of(user.id, fields["user_info"]);
  absl::flat_hash_set<std::string> seen;
  for (const auto& [index, watched] : fields["watchlist"].children()) {
    std::string uid = watched.as_id().value_or("");
    if (app.watchlists && identity::is_uid(uid) && seen.insert(uid).second)
      user.watchlist.push_back(std::move(uid));
  }
  return user;
}

Result<std::optional<channels::Member>, Denial> check_subscription(const config::PusherApp& app,
                                                                   identity::ConnectionId socket,
                                                                   const User* user,
                                                                   const std::string& channel, Json request) {
  if (const auto named = check_channel_name(app, channel); !named) return denied(400, named.error());
  if (is_internal(channel)) {
    if (user != nullptr && channel.substr(user_channel_prefix.size()) == user->id) return channels::Member{};
    return denied(401, "this channel is only for its user, after signing in");
  }
  if (!needs_signature(channel)) return std::nullopt;

  const std::string channel_data = request["channel_data"].as_string().value_or("");
  const std::string text =
      fmt::format("{}:{}{}{}", socket_id_of(socket), channel, channel_data.empty() ? "" : ":", channel_data);
  if (!is_vouched_for(app, request["auth"].as_string().value_or(""), text))
    return denied(401, "auth is not the app's signature of this socket and channel");
  if (!is_presence(channel)) return channels::Member{};
  return read_member(app, user, channel_data);
}

}  // namespace fanlight::protocols::pusher
