#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

// Blocking HTTP and WebSocket clients for the commands. A worker must never call them.
namespace fanlight::net::dial {

struct Address {
  std::string ip;
  size_t port = 0;
  std::filesystem::path certificate;  // if set, the peer speaks TLS and must show this one

  // The address and port as a URL or a Host header has them, such as `127.0.0.1:80` or `[::1]:80`.
  [[nodiscard]] std::string authority() const;
};

struct Request {
  std::string method;
  std::string path;
  std::string bearer_token;  // may be empty
  std::string json_body;     // may be empty
};

struct Response {
  unsigned status = 0;
  std::string body;
};

// Fails if there is no answer; an answer of any status is a Response.
[[nodiscard]] Result<Response> fetch(const Address& address, const Request& request);

class Socket {
 public:
  [[nodiscard]] static Result<Socket> open(const Address& address, const std::string& path,
                                           const std::string& subprotocol);

  Socket(Socket&&) noexcept;
  ~Socket();

  // Sets how long receive() lets the peer be silent. A ping from the peer restarts that time.
  void set_patience(Duration patience);

  [[nodiscard]] Result<void> send(std::string_view text);

  // Waits for the next message, and answers pings meanwhile. The failure says how the connection ended.
  [[nodiscard]] Result<std::string> receive();

  // The code of the peer's Close frame, or 0 if it has sent none.
  [[nodiscard]] unsigned close_code() const;

 private:
  struct Connection;

  Socket();

  std::unique_ptr<Connection> connection_;
};

}  // namespace fanlight::net::dial
