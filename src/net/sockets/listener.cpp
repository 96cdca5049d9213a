#include "net/sockets/listener.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <optional>

#include <uv.h>

#include "base/monitoring/log.h"
#include "base/text.h"

namespace fanlight::net {
namespace {

constexpr int max_accepts_in_a_row = 64;

// Without this limit the kernel buffers megabytes for each reader that has stopped, outside all our limits,
// until the host has no TCP memory left. Bytes in flight do not count, so a high-latency link stays full.
constexpr int max_unsent_in_kernel = 16 * 1024;

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

std::optional<SocketAddress> parse_address(const std::string& host, size_t port) {
  const char* text = equals_ignoring_case(host, "localhost") ? "127.0.0.1" : host.c_str();
  SocketAddress address{};
  if (uv_ip4_addr(text, static_cast<int>(port), &address.v4) == 0) return address;
  if (uv_ip6_addr(text, static_cast<int>(port), &address.v6) == 0) return address;
  return std::nullopt;
}

bool is_loopback(const SocketAddress& address) {
  if (address.any.sa_family == AF_INET) return ntohl(address.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  const in6_addr& ip = address.v6.sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&ip) || (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[12] == IN_LOOPBACKNET);
}

std::string host_text(const SocketAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> host{};
  uv_ip_name(&address.any, host.data(), host.size());
  return host.data();
}

}  // namespace

void let_kernel_buffer_freely(const Descriptor& socket) {
  const int system_default = 0;
  ::setsockopt(socket.number(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &system_default, sizeof system_default);
}

IpAddress peer_address_of(const Descriptor& socket) {
  SocketAddress peer{};
  socklen_t size = sizeof peer;
  ::getpeername(socket.number(), &peer.any, &size);
  return IpAddress::parse(host_text(peer)).value_or(IpAddress{});
}

bool is_loopback_host(const std::string& host) {
  const auto address = parse_address(host, 0);
  return address && is_loopback(*address);
}

Result<Descriptor> Listener::open(const std::string& host, size_t port) {
  const auto address = parse_address(host, port);
  if (!address) return fail(fmt::format("cannot listen on \"{}\": it is not an IP address", host));
  Descriptor socket{::socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  const int on = 1;
  // Accepted sockets inherit the TCP options. The kernel cuts the backlog down to its own maximum.
  if (!socket.is_open() || ::setsockopt(socket.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::setsockopt(socket.number(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      ::setsockopt(socket.number(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &max_unsent_in_kernel,
                   sizeof max_unsent_in_kernel) != 0 ||
      ::bind(socket.number(), &address->any, sizeof *address) != 0 || ::listen(socket.number(), 65535) != 0) {
    return fail(fmt::format("cannot listen on {} port {}: {}", host, port, errno_text()));
  }
  return socket;
}

Listener::Listener(Loop& loop, Descriptor socket, OnAccept on_accept)
    : socket_{std::move(socket)},
      on_accept_{std::move(on_accept)},
      watch_{loop, socket_.number(), *this},
      retry_{loop, [this] { watch_.want({.read = true}); }} {
  watch_.want({.read = true});
}

std::string Listener::address() const {
  SocketAddress local{};
  socklen_t size = sizeof local;
  ::getsockname(socket_.number(), &local.any, &size);
  return local.any.sa_family == AF_INET ? fmt::format("{}:{}", host_text(local), ntohs(local.v4.sin_port))
                                        : fmt::format("[{}]:{}", host_text(local), ntohs(local.v6.sin6_port));
}

void Listener::on_ready(Watch::Events /*ready*/) {
  for (int accepts = 0; accepts < max_accepts_in_a_row; ++accepts) {
    SocketAddress peer{};
    socklen_t size = sizeof peer;
    Descriptor socket{::accept4(socket_.number(), &peer.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    if (socket.is_open()) {
      on_accept_(std::move(socket), is_loopback(peer));
    } else if (errno == EAGAIN) {
      return;
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
      if (const Instant now = retry_.loop().now(); now >= next_warning_) {
        log::warning("cannot accept connections for now: {}", errno_text());
        next_warning_ = now + 10s;
      }
      watch_.want({});
      return retry_.start(100ms);
    }
  }
}

}  // namespace fanlight::net
