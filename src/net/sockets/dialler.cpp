#include "net/sockets/dialler.h"

#include <netinet/tcp.h>

#include <cstring>
#include <mutex>
#include <thread>

#include <fmt/core.h>

namespace fanlight::net {

// Waits for a socket's connect() to end. The outcome is posted, since whoever gets it destroys the timer.
class Dialler::ConnectWait final : Watch::Listener, Pinned {
 public:
  ConnectWait(Loop& loop, int socket, Duration patience)
      : loop_{loop}, socket_{socket}, timer_{loop, [this] { finish("connecting took too long"); }} {
    watch_.want({.write = true});
    timer_.start(patience);
  }

  Pending<std::string> problem;  // empty if it is connected

 private:
  void on_ready(Watch::Events /*ready*/) override {
    int error = 0;
    socklen_t size = sizeof error;
    ::getsockopt(socket_, SOL_SOCKET, SO_ERROR, &error, &size);
    finish(error == 0 ? "" : std::generic_category().message(error));
  }

  void finish(std::string outcome) {
    watch_.want({});
    timer_.stop();
    loop_.answer(Callback<std::string>{problem.callback()}, std::move(outcome));
  }

  Loop& loop_;
  int socket_;
  Timer timer_;
  Watch watch_{loop_, socket_, *this};
};

// How a look-up's thread reaches its Dialler, if that still exists. A look-up cannot be interrupted, so its
// thread may outlive the loop.
struct Dialler::WayBack {
  std::mutex mutex;
  Dialler* owner = nullptr;  // written only on the loop's thread
};

Dialler::Dialler(Loop& loop, config::Url url, Duration address_life)
    : loop_{loop}, url_{std::move(url)}, address_life_{address_life}, way_back_{std::make_shared<WayBack>()} {
  way_back_->owner = this;
}

Dialler::~Dialler() {
  const std::lock_guard lock{way_back_->mutex};
  way_back_->owner = nullptr;
}

Async<Result<Descriptor>> Dialler::connect(Duration time_per_address) {
  Pending<Endpoints> found;
  find(found.callback());
  const Endpoints endpoints = co_await found;
  if (!endpoints) co_return fail(endpoints.error());
  std::string problem = "it has no address";
  for (const Endpoint& endpoint : *endpoints) {
    Descriptor socket{::socket(endpoint.address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    const auto* address = reinterpret_cast<const sockaddr*>(&endpoint.address);
    const int on = 1;
    if (!socket.is_open() || ::setsockopt(socket.number(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        (::connect(socket.number(), address, endpoint.size) != 0 && errno != EINPROGRESS)) {
      problem = errno_text();
      continue;
    }
    ConnectWait wait{loop_, socket.number(), time_per_address};
    problem = co_await wait.problem;
    if (problem.empty()) co_return std::move(socket);
  }
  co_return fail(std::move(problem));
}

Dialler::Endpoints Dialler::look_up(const config::Url& url, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int status = ::getaddrinfo(url.host.c_str(), url.port.c_str(), &hints, &first); status != 0)
    return fail(fmt::format("cannot look up {}: {}", url.host, ::gai_strerror(status)));
  std::vector<Endpoint> endpoints;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    Endpoint& endpoint = endpoints.emplace_back(Endpoint{.size = each->ai_addrlen});
    std::memcpy(&endpoint.address, each->ai_addr, each->ai_addrlen);
  }
  ::freeaddrinfo(first);
  return endpoints;
}

void Dialler::find(Callback<Endpoints> done) {
  if (!is_looking_up_ && loop_.now() >= stale_at_) refresh();
  const bool must_wait = is_looking_up_ && (!known_ || address_life_ == 0ms);
  must_wait ? waiting_.push_back(std::move(done)) : loop_.answer(std::move(done), known_);
}

void Dialler::refresh() {
  is_looking_up_ = true;
  look_up_began_ = loop_.now();
  try {
    std::thread{[way_back = way_back_, url = url_] {
      Endpoints found = look_up(url, 0);
      const std::lock_guard lock{way_back->mutex};
      if (way_back->owner == nullptr) return;
      way_back->owner->loop_.post([way_back, found = std::move(found)]() mutable {
        if (way_back->owner != nullptr) way_back->owner->settle(std::move(found));
      });
    }}.detach();
  } catch (const std::system_error& error) {
    settle(fail("cannot start a look-up: " + error.code().message()));
  }
}

void Dialler::settle(Endpoints found) {
  is_looking_up_ = false;
  if (found || !known_) known_ = std::move(found);
  // A slow answer is kept for longer, or every attempt might time out while it waits for a new one.
  if (known_)
    stale_at_ = loop_.now() + std::max<Instant::duration>(address_life_, 3 * (loop_.now() - look_up_began_));
  for (auto& done : std::exchange(waiting_, {})) loop_.answer(std::move(done), known_);
}

}  // namespace fanlight::net
