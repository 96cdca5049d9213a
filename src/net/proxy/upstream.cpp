#include "net/proxy/upstream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/log.h"

namespace fanlight::net {
namespace {

constexpr size_t max_idle_links = 256;

// Applies to each of the host's addresses, so that there is time left to try the next.
constexpr auto connect_timeout = 5s;

const Counter proxy_failures_total{"fanlight_proxy_failures_total",
                                   "Times that an upstream could not be reached, or gave no usable answer."};

}  // namespace

// Tries the host's addresses in turn, and then shakes hands if the upstream has TLS.
class Upstream::Dial final : public std::enable_shared_from_this<Dial>, Watch::Listener, Pinned {
 public:
  Dial(Upstream& upstream, Opened done)
      : upstream_{upstream},
        connections_{upstream.connections_},
        done_{std::move(done)},
        timer_{connections_.loop(), [this] { try_next("connecting took too long"); }} {}

  void start() {
    upstream_.lookup_.find([alive = weak_from_this()](HostLookup::Endpoints found) {
      const auto self = alive.lock();
      if (!self) return;
      if (found) self->endpoints_ = std::move(*found);
      self->try_next(found ? "it has no address" : found.error());
    });
  }

 private:
  void try_next(std::string problem) {
    watch_.reset();
    timer_.stop();
    while (tried_ < endpoints_.size()) {
      const Endpoint& endpoint = endpoints_[tried_++];
      socket_ =
          Descriptor{::socket(endpoint.address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
      const int on = 1;
      if (socket_.is_open() &&
          ::setsockopt(socket_.number(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
          (::connect(socket_.number(), reinterpret_cast<const sockaddr*>(&endpoint.address), endpoint.size) ==
               0 ||
           errno == EINPROGRESS)) {
        watch_.emplace(connections_.loop(), socket_.number(), static_cast<Watch::Listener&>(*this));
        watch_->want({.write = true});
        return timer_.start(connect_timeout);
      }
      problem = errno_text();
    }
    finish(fail(std::move(problem)));
  }

  void on_ready(Watch::Events /*ready*/) override {
    int error = 0;
    socklen_t size = sizeof error;
    ::getsockopt(socket_.number(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) return try_next(std::generic_category().message(error));
    watch_.reset();
    timer_.stop();
    if (upstream_.tls_ == nullptr) return adopt(std::move(socket_), nullptr);
    auto stream = TlsStream::connect(*upstream_.tls_, socket_.number(), upstream_.url_.host);
    connections_.handshakes().start(
        std::move(socket_), std::move(stream), connections_.config().read_timeout,
        [alive = weak_from_this()](Descriptor socket, Result<std::unique_ptr<TlsStream>> shaken) {
          const auto self = alive.lock();
          if (!self) return;
          shaken ? self->adopt(std::move(socket), std::move(*shaken))
                 : self->finish(fail("the TLS handshake failed: " + shaken.error()));
        });
  }

  void adopt(Descriptor socket, std::unique_ptr<TlsStream> stream) {
    std::shared_ptr<UpstreamLink> link;
    connections_.adopt(std::move(socket), std::move(stream), false, [&link](Connection& connection) {
      return link = std::make_shared<UpstreamLink>(connection);
    });
    finish(link);
  }

  // Posts the callback instead of calling it, since it may destroy this Dial.
  void finish(Result<std::weak_ptr<UpstreamLink>> link) {
    connections_.loop().answer(std::move(done_), std::move(link));
  }

  Upstream& upstream_;
  ConnectionSet& connections_;
  Opened done_;
  std::vector<Endpoint> endpoints_;
  size_t tried_ = 0;
  Descriptor socket_;
  std::optional<Watch> watch_;
  Timer timer_;
};

Upstream::Upstream(ConnectionSet& connections, config::UpstreamUrl url)
    : connections_{connections},
      url_{std::move(url)},
      tls_{url_.is_secure ? &TlsContext::for_client() : nullptr},
      lookup_{connections.loop(), url_.host, url_.port} {}

UpstreamLink* Upstream::take_idle() {
  while (!idle_.empty()) {
    const auto link = idle_.back().lock();
    idle_.pop_back();
    if (link && link->connection().is_open()) return link.get();
  }
  return nullptr;
}

void Upstream::keep(const std::shared_ptr<UpstreamLink>& link) {
  if (idle_.size() == max_idle_links) std::erase_if(idle_, [](const auto& each) { return each.expired(); });
  idle_.size() < max_idle_links ? idle_.push_back(link) : link->connection().finish();
}

std::shared_ptr<void> Upstream::open(Opened done) {
  auto dial = std::make_shared<Dial>(*this, std::move(done));
  dial->start();
  return dial;
}

void Upstream::report(std::string_view problem) {
  proxy_failures_total.add();
  if (monotonic_now() < next_report_) return;
  next_report_ = monotonic_now() + 5s;
  log::warning("upstream {}: {}", url_.authority, problem);
}

}  // namespace fanlight::net
