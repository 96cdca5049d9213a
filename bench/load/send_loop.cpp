#include <sys/socket.h>

#include <csignal>
#include <cstdlib>
#include <deque>
#include <unordered_map>
#include <vector>

#include "base/json/json.h"
#include "base/monitoring/log.h"
#include "load/failure.h"
#include "load/http.h"
#include "load/loads.h"
#include "load/messages.h"
#include "load/poller.h"
#include "load/websocket.h"

// The kernel's limit where no two deliveries can share a write. It checks no token, keeps no history and
// trusts its one client, the fanout load.
namespace fanlight::load {
namespace {

struct Topic {
  std::uint64_t seq = 0;
  std::vector<const Connection*> subscribers;
};

using Topics = std::unordered_map<std::string, Topic>;

class Visitor final : public Connection {
 public:
  Visitor(Poller& poller, Descriptor socket, Topics& topics)
      : Connection{poller, std::move(socket)}, topics_{topics} {}

 private:
  void on_closed() override {}

  size_t consume(std::string_view bytes) override {
    if (!upgraded_) return upgrade(bytes);
    std::string replies;
    size_t used = 0;
    while (const auto frame = parse_frame(bytes.substr(used))) {
      const std::string request = unmasked_payload(*frame);
      append_frame(replies, Sender::server, FrameKind::text, answer(Json::trusted(request)));
      used += frame->whole.size();
    }
    send(replies);
    return used;
  }

  size_t upgrade(std::string_view bytes) {
    const auto head = parse_head(bytes);
    if (!head) return 0;
    send(
        fmt::format("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                    "Sec-WebSocket-Accept: {}\r\nSec-WebSocket-Protocol: realweb.v1\r\n\r\n",
                    accept_key(header_value(*head, "Sec-WebSocket-Key"))));
    upgraded_ = true;
    return head->size();
  }

  std::string answer(Json request) {
    const Json type = request["t"];
    if (type.equals("hello")) return R"({"t":"welcome"})";
    const std::string channel = request["ch"].as_string().value_or("");
    Topic& topic = topics_[channel];
    if (type.equals("sub")) {
      topic.subscribers.push_back(this);
    } else {
      std::string frame;
      append_frame(frame, Sender::server, FrameKind::text,
                   delivery_message(channel, ++topic.seq, wall_now().time_since_epoch().count(),
                                    request["data"].raw()));
      for (const Connection* subscriber : topic.subscribers) subscriber->send(frame);
    }
    return fmt::format(R"({{"t":"ok","id":{},"ch":"{}","seq":{}}})", request["id"].raw(), channel, topic.seq);
  }

  Topics& topics_;
  bool upgraded_ = false;
};

}  // namespace

void serve_send_loop() {
  static_cast<void>(std::signal(SIGTERM, [](int /*signal*/) { std::_Exit(0); }));
  const Descriptor listener = listen_on_free_port();
  log::info("listening on http://127.0.0.1:{}", local_port(listener));
  Poller poller;
  Topics topics;
  std::deque<Visitor> visitors;
  while (true) {
    if (poller.poll()) continue;
    const int socket = accept(listener.number(), nullptr, nullptr);
    if (socket >= 0) {
      visitors.emplace_back(poller, Descriptor{socket}, topics);
    } else if (errno != EAGAIN) {
      checked(socket, "accept");
    }
  }
}

}  // namespace fanlight::load
