#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/result.h"
#include "config/config.h"
#include "config/redis_url.h"
#include "net/sockets/dialler.h"

struct bio_st;
struct ssl_ctx_st;

// A client of Redis and Valkey on our event loop. hiredis parses the replies; its own connections would have
// no TLS on Debian 12.
namespace fanlight::redis {

// Where Redis is, and whom to trust there.
struct RedisTarget {
  config::RedisUrl url;
  std::shared_ptr<ssl_ctx_st> tls;  // null for redis://

  [[nodiscard]] static Result<RedisTarget> of(const config::ClusterConfig& config);
};

// The byte stream of one connection to Redis. Callbacks run later, and must not destroy the stream. None runs
// after close() or on_failure.
class RedisStream final : net::Watch::Listener, Pinned {
 public:
  struct Callbacks {
    absl::AnyInvocable<void(std::string_view)> on_input;
    absl::AnyInvocable<void(const std::string&)> on_failure;
  };

  RedisStream(net::Loop& loop, const RedisTarget& target, net::Dialler& dialler, Callbacks callbacks);

  void write(std::string_view bytes);
  void close();

 private:
  void on_ready(net::Watch::Events ready) override;
  Async<> dial(net::Dialler& dialler);
  void flush();
  void receive();
  void fail_with_last_error();
  void fail_soon(std::string reason);

  net::Loop& loop_;
  const RedisTarget& target_;
  Callbacks callbacks_;
  Descriptor socket_;
  std::shared_ptr<bio_st> chain_;
  std::optional<net::Watch> watch_;  // set only while it is connected
  std::string output_;
  size_t sent_ = 0;
  std::string failure_;
  net::Timer timer_;
  Scope dialling_;
};

}  // namespace fanlight::redis
