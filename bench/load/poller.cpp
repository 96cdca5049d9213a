#include "load/poller.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <span>

#include "load/failure.h"

namespace fanlight::load {
namespace {

constexpr size_t read_buffer_size = size_t{256} * 1024;
constexpr int events_per_poll = 64;
constexpr auto longest_silence = 5s;

}  // namespace

Connection::Connection(Poller& poller, Descriptor socket, const net::TlsContext* tls)
    : socket_{std::move(socket)} {
  if (tls != nullptr) {
    tls_ = net::TlsStream::connect(*tls, socket_.number(), "127.0.0.1");
    if (const auto shaken = tls_->shake_hands(); !shaken)
      fail_run("the TLS handshake failed: {}", shaken.error());
  }
  epoll_event event{.events = EPOLLIN, .data = {.ptr = this}};
  checked(epoll_ctl(poller.epoll_.number(), EPOLL_CTL_ADD, socket_.number(), &event), "epoll_ctl");
}

void Connection::send(std::string_view bytes) const {
  if (!tls_) return send_all(socket_, bytes);
  const iovec piece{const_cast<char*>(bytes.data()), bytes.size()};
  if (tls_->send({&piece, 1}) != std::ssize(bytes) || tls_->has_unsent()) fail_run("cannot send over TLS");
}

void Connection::on_closed() { fail_run("the server closed a connection"); }

Poller::Poller(Idling idling)
    : epoll_{checked(epoll_create1(0), "epoll_create1")},
      wait_ms_{idling == Idling::sleep ? 10 : 0},
      buffer_(read_buffer_size) {}

bool Poller::poll() {
  const Instant began = monotonic_now();
  if (idle_since_ != never) idle_time_ += began - idle_since_;

  std::array<epoll_event, events_per_poll> events{};
  const int count =
      checked(epoll_wait(epoll_.number(), events.data(), events_per_poll, wait_ms_), "epoll_wait");
  if (wait_ms_ > 0 && count > 0) idle_time_ += monotonic_now() - began;
  for (const epoll_event& event : std::span{events}.first(count)) {
    read(*static_cast<Connection*>(event.data.ptr));
  }
  idle_since_ = count == 0 ? began : never;
  return count > 0;
}

void Poller::poll_until(const std::function<bool()>& done, std::string_view awaited) {
  Instant last_heard = monotonic_now();
  while (!done()) {
    if (poll()) {
      last_heard = monotonic_now();
    } else if (monotonic_now() - last_heard > longest_silence) {
      fail_run("lost: the server fell silent and still owed {}", awaited);
    }
  }
}

void Poller::read(Connection& connection) {
  if (connection.unconsumed_.size() + 2 * net::TlsStream::record_size > buffer_.size())
    fail_run("an answer is larger than the read buffer");
  const size_t kept = connection.unconsumed_.copy(buffer_.data(), buffer_.size());
  const std::span room = std::span{buffer_}.subspan(kept);
  const ssize_t count = connection.tls_ ? connection.tls_->receive(room)
                                        : recv(connection.socket_.number(), room.data(), room.size(), 0);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) {
    epoll_ctl(epoll_.number(), EPOLL_CTL_DEL, connection.socket_.number(), nullptr);
    connection.on_closed();
    return;
  }
  std::string_view bytes{buffer_.data(), kept + count};
  while (!bytes.empty()) {
    const size_t used = connection.consume(bytes);
    if (used == 0) break;
    bytes.remove_prefix(used);
  }
  connection.unconsumed_ = bytes;
}

}  // namespace fanlight::load
