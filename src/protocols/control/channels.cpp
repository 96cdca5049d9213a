#include "protocols/control/channels.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "base/json/json_writer.h"
#include "base/text.h"
#include "protocols/control/guard.h"
#include "protocols/session/channel_text.h"

namespace fanlight::protocols {
namespace {

constexpr size_t longest_listing = 10'000;

// `subject` is the name of the parameter that says what is listed.
Result<ListingQuery> read_listing_query(const net::HttpRequest& request, std::string_view subject) {
  auto parameters = request.parameters();
  if (!parameters) return fail("the query is not percent-encoded UTF-8");
  ListingQuery query;
  for (auto& [name, value] : *parameters) {
    if (name == subject) {
      query.subject = std::move(value);
    } else if (name == "after") {
      query.after = std::move(value);
    } else if (name == "limit") {
      query.limit = parse_number<size_t>(value).value_or(0);
      if (query.limit == 0 || query.limit > longest_listing)
        return fail(fmt::format("limit must be a whole number from 1 to {}", longest_listing));
    } else {
      return fail(fmt::format("the parameters are {}, after and limit", subject));
    }
  }
  if (subject == "channel" && !is_channel_name(query.subject))
    return fail(fmt::format("channel must be {}", channel_name_rule));
  return query;
}

std::string history_json(const channels::HistoryPage& page) {
  std::string messages = "[";
  for (const channels::MessagePtr& message : page.messages)
    append_message_json(messages += messages.size() == 1 ? "" : ",", *message);
  const std::uint64_t last = page.messages.empty() ? page.newest.seq : page.messages.back()->position.seq;
  const std::string epoch =
      page.newest.epoch == channels::Epoch::unknown ? "" : channels::to_text(page.newest.epoch);
  return json_object("epoch", null_if_empty(epoch), "seq", page.newest.seq, "messages",
                     raw_json(messages += ']'), "next",
                     last < page.newest.seq ? std::optional{last} : std::nullopt);
}

void send_history(const Services& services, const ListingQuery& query, const net::HttpReply& reply) {
  const auto after = query.after.empty() ? 0 : parse_number<std::int64_t>(query.after).value_or(-1);
  if (after < 0) return reply.send(net::HttpResponse::text(400, "after must be a whole number, 0 or more"));
  auto answer = [&services, reply](Result<channels::HistoryPage, channels::HubError> page) {
    reply.send(page ? net::HttpResponse::json(200, history_json(*page))
                    : net::HttpResponse::text(503, channels::describe(page.error(), services.config.hub)));
  };
  services.hub.history({query.subject}, after, query.limit, answer);
}

}  // namespace

void send_channel_list(const Services& services, const ListingQuery& query, const net::HttpReply& reply) {
  JsonText listed = json_array();
  std::optional<std::string> next;
  std::string_view last_name;
  size_t count = 0;
  const auto lower = [](char letter) { return absl::ascii_tolower(letter); };
  const std::string part = absl::AsciiStrToLower(query.part);
  services.hub.board().list(query.realm, query.subject, query.after, [&](std::string_view name, auto tally) {
    if (!part.empty() && std::ranges::search(name, part, {}, lower).empty()) return true;
    if (count++ == query.limit) {
      next = last_name;
      return false;
    }
    last_name = name;
    listed.push(json_object("channel", name, "connections", tally.connections, "user_count", tally.users));
    return true;
  });
  reply.send(net::HttpResponse::json(200, json_object("channels", listed, "next", next)));
}

void send_presence(const Services& services, const ListingQuery& query, const net::HttpReply& reply) {
  const channels::ChannelId channel{query.subject, query.realm};
  channels::PresenceBoard& board = services.hub.board();
  std::string body = "{";
  append_json_members(body, "user_count", board.tally(channel).users);
  if (query.after.empty())
    board.read_roster(channel, [&body](const channels::Roster& roster) {
      append_states_json(body += R"(,"states":)", roster);
    });
  auto on_counted = [reply, limit = query.limit, body = std::move(body)](
                        Result<channels::Presence, channels::HubError> presence) mutable {
    std::vector<std::string>& users = presence->users;
    const bool has_more = users.size() > limit;
    if (has_more) users.pop_back();
    append_json_members(body, "connections", presence->connections, "users", users, "next",
                        has_more ? std::optional{users.back()} : std::nullopt);
    reply.send(net::HttpResponse::json(200, std::move(body += '}')));
  };
  board.count(channel, query.limit + 1, services.loop(), std::move(on_counted), query.after);
}

void add_channel_routes(net::Router& router, const Services& services) {
  const auto add = [&](const char* path, std::string_view subject, Listing* send) {
    const auto serve = [&services, subject, send](const net::HttpRequest& request,
                                                  const net::HttpReply& reply) {
      const auto query = read_listing_query(request, subject);
      query ? send(services, *query, reply) : reply.send(net::HttpResponse::text(400, query.error()));
    };
    router.add({.method = "GET", .path = path, .serve = serve, .guard = backend_guard(services.config)});
  };
  add("/api/channels", "prefix", send_channel_list);
  add("/api/presence", "channel", send_presence);
  add("/api/history", "channel", send_history);
}

}  // namespace fanlight::protocols
