#include "net/proxy/host_lookup.h"

#include <netdb.h>

#include <cstring>
#include <mutex>
#include <thread>

#include <fmt/core.h>

namespace fanlight::net {
namespace {

constexpr auto lookup_life = 10s;

HostLookup::Endpoints look_up_host(const std::string& host, const std::string& port, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int status = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &first); status != 0)
    return fail(fmt::format("cannot look up {}: {}", host, ::gai_strerror(status)));
  std::vector<Endpoint> endpoints;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    Endpoint& endpoint = endpoints.emplace_back(Endpoint{.size = each->ai_addrlen});
    std::memcpy(&endpoint.address, each->ai_addr, each->ai_addrlen);
  }
  ::freeaddrinfo(first);
  return endpoints;
}

}  // namespace

// How a look-up's thread reaches its HostLookup, if that still exists. A look-up cannot be interrupted, so
// its thread may outlive the loop.
struct HostLookup::WayBack {
  std::mutex mutex;
  HostLookup* owner = nullptr;  // written only on the loop's thread
};

HostLookup::HostLookup(Loop& loop, std::string host, std::string port)
    : loop_{loop},
      host_{std::move(host)},
      port_{std::move(port)},
      way_back_{std::make_shared<WayBack>()},
      known_{look_up_host(host_, port_, AI_NUMERICHOST)} {
  way_back_->owner = this;
  if (!known_) stale_at_ = {};
}

HostLookup::~HostLookup() {
  const std::lock_guard lock{way_back_->mutex};
  way_back_->owner = nullptr;
}

void HostLookup::find(Callback<Endpoints> done) {
  if (monotonic_now() >= stale_at_) refresh();
  if (known_) return loop_.answer(std::move(done), known_);
  waiting_.push_back(std::move(done));
}

void HostLookup::refresh() {
  stale_at_ = never;
  try {
    std::thread{[way_back = way_back_, host = host_, port = port_] {
      Endpoints found = look_up_host(host, port, 0);
      const std::lock_guard lock{way_back->mutex};
      if (way_back->owner == nullptr) return;
      way_back->owner->loop_.post([way_back, found = std::move(found)]() mutable {
        if (way_back->owner != nullptr) way_back->owner->settle(std::move(found));
      });
    }}.detach();
  } catch (const std::system_error& error) {
    loop_.post([way_back = way_back_, cause = error.code().message()] {
      if (way_back->owner != nullptr) way_back->owner->settle(fail("cannot start a look-up: " + cause));
    });
  }
}

void HostLookup::settle(Endpoints found) {
  if (found || !known_) known_ = std::move(found);
  stale_at_ = known_ ? monotonic_now() + lookup_life : Instant{};
  for (auto& done : std::exchange(waiting_, {})) loop_.answer(std::move(done), known_);
}

}  // namespace fanlight::net
