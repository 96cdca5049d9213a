// The input is a script for several clients of one server. `WS PATH`, `GET PATH` and `POST PATH` each open a
// connection; a body and then a header may follow, after tabs. Any other line is a message on the newest
// WebSocket. $TOKEN and $AUTH are filled in, and Pusher's calls are signed, since mutation cannot do that.
#include <sys/socket.h>

#include <array>
#include <deque>

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "fuzz.h"
#include "lone_worker.h"
#include "net/proxy/response_reader.h"
#include "protocols/pusher/signatures.h"
#include "support/frames.h"

namespace fanlight::fuzz {
namespace {

struct Client {
  Descriptor socket;
  std::string received;

  void send(std::string_view bytes) const {
    ::send(socket.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  void receive() {
    std::array<char, 4096> buffer;
    for (ssize_t count = 0; (count = ::recv(socket.number(), buffer.data(), buffer.size(), 0)) > 0;)
      received.append(buffer.data(), count);
  }
};

const config::PusherApp& app() { return LoneWorker::config().pusher_apps.front(); }

std::string with_token(std::string_view text) {
  static const std::string token =
      identity::sign_token(R"({"sub":"u1","exp":9999999999})", LoneWorker::config().auth.secret);
  return absl::StrReplaceAll(std::string{text}, {{"$TOKEN", token}});
}

std::string with_auth(const std::string& frame, std::string_view received) {
  constexpr std::string_view before_id = R"(socket_id\":\")";
  const size_t found = received.find(before_id);
  if (found == std::string_view::npos) return frame;
  received.remove_prefix(found + before_id.size());
  const Json data = Json::parse(frame).value_or(Json{})["data"];
  std::string text{take_until(received, '\\')};
  for (const auto& [key, joint] :
       {std::pair{"user_data", "::user::"}, {"channel", ":"}, {"channel_data", ":"}}) {
    if (const auto value = data[key].as_string()) text += joint + *value;
  }
  return absl::StrReplaceAll(frame,
                             {{"$AUTH", app().key + ':' + protocols::pusher::signature_of(app(), text)}});
}

// The script's own parameters must be in order, and sort after those of the signature.
std::string signed_target(std::string_view method, std::string_view target, std::string_view body) {
  const std::string_view path = take_until(target, '?');
  const std::string parameters =
      fmt::format("auth_key={}&auth_timestamp={}&auth_version=1.0&body_md5={}{}{}", app().key,
                  wall_now().time_since_epoch() / 1s, to_hex(md5(body)), target.empty() ? "" : "&", target);
  return fmt::format(
      "{}?{}&auth_signature={}", path, parameters,
      protocols::pusher::signature_of(app(), fmt::format("{}\n{}\n{}", method, path, parameters)));
}

std::string request_for(std::string_view verb, std::string_view line) {
  std::string target{take_until(line, '\t')};
  const std::string_view body = take_until(line, '\t');
  const std::string_view method = verb == "WS" ? "GET" : verb;
  if (target.starts_with("/apps/")) target = signed_target(method, target, body);
  std::string headers = line.empty() ? "" : std::string{line} + "\r\n";
  if (verb == "WS") {
    headers +=
        "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: key\r\n"
        "Sec-WebSocket-Protocol: realweb.v1\r\n";
  }
  if (target.starts_with("/api/") || target.starts_with("/flashlin/")) {
    if (!target.starts_with("/api/events")) headers += "Authorization: Bearer control\r\n";
  }
  return fmt::format("{} {} HTTP/1.1\r\nHost: localhost\r\n{}Content-Length: {}\r\n\r\n{}", method, target,
                     headers, body.size(), body);
}

void check_server_frames(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto byte = [&bytes](size_t index) -> size_t { return static_cast<std::uint8_t>(bytes.at(index)); };
    const size_t header_size = byte(1) == 127 ? 10 : byte(1) == 126 ? 4 : 2;
    size_t size = header_size == 2 ? byte(1) : 0;
    for (size_t index = 2; index < header_size; ++index) size = size << 8U | byte(index);
    require(header_size + size <= bytes.size(), "a frame is as long as its header says", bytes);
    const std::string_view payload = bytes.substr(header_size, size);
    if (byte(0) == 0x81) {
      require_json(payload);
      const Json frame = Json::trusted(payload);
      if (frame["event"].as_string().value_or("").starts_with("pusher_internal:") &&
          frame["data"].as_string())
        require_json(*frame["data"].as_string());
    } else {
      require(byte(0) == 0x88 && size <= 125 && header_size + size == bytes.size(),
              "a frame is text, or a close that is the last", bytes);
    }
    bytes.remove_prefix(header_size + size);
  }
}

void check_events(std::string_view stream) {
  require(stream.find('\r') == std::string_view::npos, "lines end in one way", stream);
  for (std::string_view line : split(stream, '\n')) {
    const std::string_view field = take_until(line, ':');
    require(field.empty() || field == "data" || field == "id" || field == "event" || field == "retry",
            "no publisher can forge a line", stream);
    if (field == "data") require_json(line);
  }
}

void check_received(std::string_view bytes) {
  if (bytes.empty()) return;
  net::ResponseReader reader{false};
  const auto piece = reader.take(bytes);
  require(piece && reader.head() != nullptr, "an answer is HTTP", bytes);
  const net::ResponseHead& head = *reader.head();
  const std::string_view rest = bytes.substr(piece->taken);
  if (head.status == 101) return check_server_frames(rest);
  const net::HttpRequest headers{.headers = head.headers};
  const std::string_view type = headers.header("Content-Type").value_or("");
  if (type.starts_with("text/event-stream")) return check_events(rest);
  const std::string_view body = rest.substr(0, head.content_length.value_or(0));
  require(head.status != 500 && is_valid_utf8(body), "an answer is UTF-8, and no failure of ours", bytes);
  if (type == "application/json") require_json(body);
}

void play(std::string_view script) {
  constexpr size_t max_clients = 8;
  LoneWorker worker;
  std::deque<Client> clients;
  Client* speaker = nullptr;
  for (const std::string_view written : split(script, '\n')) {
    const std::string line = with_token(written);
    std::string_view rest = line;
    const std::string_view verb = take_until(rest, ' ');
    if ((verb == "WS" || verb == "GET" || verb == "POST") && clients.size() < max_clients) {
      clients.push_back({worker.connect()});
      clients.back().send(request_for(verb, rest));
      if (verb == "WS") speaker = &clients.back();
    } else if (speaker != nullptr && !line.empty()) {
      speaker->send(client_frame(net::Opcode::text, with_auth(line, speaker->received)));
    } else {
      continue;
    }
    worker.serve();
    for (Client& client : clients) client.receive();
  }
  for (const Client& client : clients) check_received(client.received);
}

}  // namespace

void protocols(std::string_view input) {
  play(input);
  require(identity::connections_gauge.value() == 0, "every connection gives its seat back");
}

}  // namespace fanlight::fuzz
