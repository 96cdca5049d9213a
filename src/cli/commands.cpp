#include "cli/commands.h"

#include <iostream>
#include <iterator>

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "base/saved_text.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/own_server.h"
#include "identity/tokens/jwt.h"

namespace fanlight::cli {
namespace {

// Calls the running server. A successful result is valid JSON.
Result<std::string> call_control(const config::Config& config, net::dial::Request request) {
  const auto address = own_server_address(config, !request.path.starts_with("/api/"));
  if (!address) return fail(address.error());
  request.bearer_token = config.server.control_token;
  const auto response = net::dial::fetch(*address, request);
  if (!response) return fail(response.error());

  constexpr unsigned ok = 200;
  constexpr unsigned forbidden = 403;
  constexpr size_t longest_quote = 200;
  const std::string_view body = trim(response->body);
  if (response->status == ok && Json::parse(body)) return std::string{body};
  return fail(fmt::format("{} answered {}: {}{}", address->authority(), response->status,
                          escape_controls(body.substr(0, longest_quote)),
                          response->status == forbidden
                              ? "\nthe server must listen on loopback and have the same server.control_token"
                              : ""));
}

}  // namespace

Result<void> run_token(const config::Config& config, const identity::TokenRequest& request, bool wants_json) {
  return identity::issue_token(config.auth, request).and_then([wants_json](const std::string& token) {
    if (!wants_json) return print_line(token);
    return print_line(
        json_object("token", token, "claims", raw_json(identity::Jwt::parse(token).value().claims_text)));
  });
}

Result<void> run_publish(const config::Config& config, const PublishRequest& request) {
  const std::string text =
      request.data == "-" ? std::string{std::istreambuf_iterator<char>{std::cin}, {}} : request.data;
  const auto data = parse_saved_json(text);
  if (!data) return fail("the message is not JSON: " + data.error());
  const auto post = [&](std::string path, std::string_view channel_key) {
    std::string body = json_object(channel_key, request.channel, "data", *data, "from",
                                   unless_empty(request.from), "event", unless_empty(request.event));
    return call_control(config, {.method = "POST", .path = std::move(path), .json_body = std::move(body)});
  };
  // The backend API is closed without a token, and RealWeb's endpoint knows no event names.
  if (config.server.control_token.empty()) {
    if (!request.event.empty()) return fail("--event needs server.control_token to be set");
    return post("/flashlin/realweb/publish", "ch").and_then(print_line);
  }
  return post("/api/publish", "channel").and_then([](const std::string& answer) {
    const Json result = (*Json::trusted(answer)["results"].children()).value;
    if (!result.exists()) return Result<void>{fail("the server's answer has no results")};
    return print_line(json_object("seq", result["seq"], "delivered", result["delivered"]));
  });
}

Result<void> run_status(const config::Config& config) {
  return call_control(config, {.method = "GET", .path = "/flashlin/realweb"}).and_then(print_line);
}

}  // namespace fanlight::cli
