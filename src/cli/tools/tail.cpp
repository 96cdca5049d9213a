#include "cli/tools/tail.h"

#include <algorithm>
#include <optional>
#include <thread>

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "base/monitoring/log.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/own_server.h"
#include "identity/tokens/token_maker.h"

namespace fanlight::cli {
namespace {

class ChannelTail {
 public:
  ChannelTail(const config::Config& config, net::dial::Address address, std::string channel, size_t last)
      : config_{config}, address_{std::move(address)}, channel_{std::move(channel)}, last_{last} {}

  // Returns why it gave up.
  std::string run() {
    std::string reported;
    while (true) {
      is_subscribed_ = false;
      const Ending ending = follow_one_connection();
      if (ending.is_final || !position_) return ending.reason;
      if (is_subscribed_ || ending.reason != reported) log::warning("{}; trying again", ending.reason);
      reported = ending.reason;
      std::this_thread::sleep_for(retry_delay);
    }
  }

 private:
  static constexpr Duration retry_delay = 500ms;
  static constexpr unsigned token_refused = 4003;

  // When the token expires the server closes the connection, and the next connection resumes with a new
  // token.
  static constexpr Duration token_life = 24h;

  struct Ending {
    std::string reason;
    bool is_final = false;
  };

  struct Position {
    std::string epoch;
    std::uint64_t seq = 0;
  };

  Ending follow_one_connection() {
    auto socket = net::dial::Socket::open(address_, config_.realweb.path, "realweb.v1");
    if (!socket) return {socket.error()};
    if (const auto sent = socket->send(hello_frame()); !sent) return {sent.error()};
    while (true) {
      const auto text = socket->receive();
      if (!text) return {text.error(), socket->close_code() == token_refused};
      const auto frame = Json::parse(*text);
      if (!frame) return {"the server sent a frame that is not JSON: " + frame.error(), true};
      if (auto ending = handle(*frame, *socket)) return *ending;
    }
  }

  std::optional<Ending> handle(Json frame, net::dial::Socket& socket) {
    const Json type = frame["t"];
    if (type.equals("msg")) {
      if (position_) position_->seq = frame["seq"].as_uint().value_or(position_->seq);
      // In valid JSON a line break can only be white space between values.
      std::string line{frame.raw()};
      std::ranges::replace_if(line, [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
      if (const auto printed = print_line(line); !printed) return Ending{printed.error(), true};
    } else if (type.equals("welcome")) {
      const auto heartbeat = frame["heartbeat"].as_int();
      socket.set_patience(
          2 * (heartbeat ? Duration{std::chrono::seconds{*heartbeat}} : config_.realweb.heartbeat) + 5s);
      if (const auto sent = socket.send(subscribe_frame()); !sent) return Ending{sent.error()};
    } else if (type.equals("ok")) {
      note_subscription(frame);
    } else if (type.equals("err") || type.equals("kicked")) {
      const Json cause = frame[type.equals("err") ? "code" : "reason"];
      return Ending{
          fmt::format("the server refused {}: {}", channel_, escape_controls(cause.as_string().value_or(""))),
          !cause.equals("unavailable")};
    }
    return std::nullopt;
  }

  void note_subscription(Json ok) {
    const std::uint64_t newest = ok["seq"].as_uint().value_or(0);
    if (ok["gap"].as_bool() == true) log::warning("gap: some messages of {} may be missing here", channel_);
    log::info("following {} at seq {}", channel_, newest);
    // The replay is still to come, and must be asked for again if the connection ends first.
    position_ = Position{ok["epoch"].as_string().value_or(""), newest - ok["replayed"].as_uint().value_or(0)};
    is_subscribed_ = true;
  }

  // Without a secret it connects anonymously.
  [[nodiscard]] std::string hello_frame() const {
    const auto token = identity::issue_token(config_.auth, {.subscribe = {channel_}, .ttl = token_life});
    return json_object("t", "hello", "v", 1, "token", token.value_or(""));
  }

  [[nodiscard]] std::string subscribe_frame() const {
    JsonText frame =
        json_object("t", "sub", "id", 1, "ch", channel_, "last", only_if(!position_ && last_ > 0, last_));
    if (position_) frame.add("since", position_->seq, "epoch", position_->epoch);
    return frame;
  }

  const config::Config& config_;
  net::dial::Address address_;
  std::string channel_;
  size_t last_;
  std::optional<Position> position_;
  bool is_subscribed_ = false;
};

}  // namespace

Result<void> run_tail(const config::Config& config, const std::string& channel, size_t last) {
  const auto address = own_server_address(config);
  if (!address) return fail(address.error());
  return fail(ChannelTail{config, *address, channel, last}.run());
}

}  // namespace fanlight::cli
