#include "load/tls.h"

#include <sys/socket.h>

#include <array>

#include "load/failure.h"

namespace fanlight::load {
namespace {

std::string client_hello() {
  if (!Connection::default_tls_) fail_run("a storm needs --certificate");
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), "socketpair");
  const Descriptor client{ends[0]};
  const Descriptor server{ends[1]};
  if (!net::TlsStream::connect(*Connection::default_tls_, client.number(), "127.0.0.1")->shake_hands())
    fail_run("cannot make a ClientHello");
  std::string hello(net::TlsStream::record_size, '\0');
  hello.resize(checked(recv(server.number(), hello.data(), hello.size(), 0), "recv"));
  return hello;
}

}  // namespace

void use_tls(const std::string& certificate) {
  auto context = net::TlsContext::for_client_of(certificate);
  if (!context) fail_run("{}", context.error());
  Connection::default_tls_ = std::move(*context);
}

Storm::Storm(const Run& run, Poller& poller, size_t handshakes)
    : run_{run}, poller_{poller}, hello_{handshakes > 0 ? client_hello() : ""}, callers_(handshakes) {}

void Storm::refill() {
  if (callers_.empty()) return;
  std::unique_ptr<Caller>& oldest = callers_[calls_ % callers_.size()];
  if (oldest && !oldest->is_answered) return;
  oldest = std::make_unique<Caller>(poller_, connect_to(run_.port));
  oldest->send(hello_);
  ++calls_;
}

double Storm::answers_a_second() const {
  return static_cast<double>(calls_ - std::min(calls_, callers_.size())) /
         to_seconds(monotonic_now() - start_);
}

size_t Storm::Caller::consume(std::string_view bytes) {
  constexpr char handshake_record = 22;
  if (!std::exchange(is_answered, true) && bytes.front() != handshake_record)
    fail_run("a ClientHello was refused");
  return bytes.size();
}

}  // namespace fanlight::load
