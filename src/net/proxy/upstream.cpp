#include "net/proxy/upstream.h"

#include "base/monitoring/log.h"

namespace fanlight::net {
namespace {

constexpr size_t max_idle_links = 256;
constexpr auto address_life = 10s;

// Applies to each of the host's addresses, so that there is time left to try the next.
constexpr auto connect_timeout = 5s;

const Counter proxy_failures_total{"fanlight_proxy_failures_total",
                                   "Times that an upstream could not be reached, or gave no usable answer."};

}  // namespace

Upstream::Upstream(ConnectionSet& connections, config::Url url)
    : connections_{connections},
      url_{std::move(url)},
      tls_{url_.is_secure ? &TlsContext::for_client() : nullptr},
      dialler_{connections.loop(), url_, address_life} {}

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

Async<Result<UpstreamLink*>> Upstream::open() {
  Result<Descriptor> socket = co_await dialler_.connect(connect_timeout);
  if (!socket) co_return fail(socket.error());
  if (tls_ == nullptr) co_return adopt(std::move(*socket), nullptr);

  Pending<std::pair<Descriptor, Result<std::unique_ptr<TlsStream>>>> handshake;
  auto stream = TlsStream::connect(*tls_, socket->number(), url_.host);
  connections_.handshakes().start(std::move(*socket), std::move(stream), connections_.config().read_timeout,
                                  connections_.loop().answering(TlsHandshakes::Done{handshake.callback()}));
  auto shaken = co_await handshake;
  if (!shaken.second) co_return fail("the TLS handshake failed: " + shaken.second.error());
  co_return adopt(std::move(shaken.first), std::move(*shaken.second));
}

Result<UpstreamLink*> Upstream::adopt(Descriptor socket, std::unique_ptr<TlsStream> stream) {
  std::shared_ptr<UpstreamLink> link;
  connections_.adopt(std::move(socket), std::move(stream), false, [&link](Connection& connection) {
    return link = std::make_shared<UpstreamLink>(connection);
  });
  if (!link) return fail("the connection closed at once");
  return link.get();
}

void Upstream::report(std::string_view problem) {
  proxy_failures_total.add();
  const Instant now = connections_.loop().now();
  if (now < next_report_) return;
  next_report_ = now + 5s;
  log::warning("upstream {}: {}", url_.authority, problem);
}

}  // namespace fanlight::net
