#include "net/tls/tls_handshakes.h"

#include <algorithm>
#include <optional>

namespace fanlight::net {
namespace {

// The time that other work gets for each unit that handshakes take, while both wait.
constexpr int others_share = 3;

// A handshake under way holds tens of kilobytes, so its next steps go before new handshakes. Only this many
// do, so that a peer that sends a few bytes at a time cannot keep jumping the queue.
constexpr int max_urgent_steps = 3;

}  // namespace

class TlsHandshakes::Attempt final : Watch::Listener, Pinned {
 public:
  Attempt(TlsHandshakes& owner, Descriptor socket, std::unique_ptr<TlsStream> stream, Duration timeout,
          Done done)
      : owner_{owner},
        socket_{std::move(socket)},
        stream_{std::move(stream)},
        done_{std::move(done)},
        watch_{std::in_place, owner.loop_, socket_.number(), static_cast<Watch::Listener&>(*this)},
        timer_{owner.loop_, [this] {
                 is_late_ = true;
                 on_ready({});
               }} {
    watch_->want({.read = stream_->is_server(), .write = !stream_->is_server()});
    timer_.start(timeout);
  }

  // Advances the handshake, and returns whether it has ended.
  bool step() {
    using enum TlsStream::Step;
    is_queued_ = false;
    ++steps_;
    const Result<TlsStream::Step> step = is_late_ ? fail("it took too long") : stream_->shake_hands();
    if (step == wants_read || step == wants_write) {
      watch_->want({.read = step == wants_read, .write = step == wants_write});
      return false;
    }
    watch_.reset();
    if (step == not_tls) stream_.reset();
    done_(std::move(socket_), step.map([this](TlsStream::Step) { return std::move(stream_); }));
    return true;
  }

 private:
  void on_ready(Watch::Events /*ready*/) override {
    watch_->want({});
    if (!std::exchange(is_queued_, true)) owner_.enqueue(*this, steps_ > 0 && steps_ <= max_urgent_steps);
  }

  TlsHandshakes& owner_;
  Descriptor socket_;
  std::unique_ptr<TlsStream> stream_;
  Done done_;
  std::optional<Watch> watch_;
  Timer timer_;
  int steps_ = 0;
  bool is_queued_ = false;
  bool is_late_ = false;
};

TlsHandshakes::TlsHandshakes(Loop& loop, std::function<bool()> is_busy)
    : loop_{loop}, is_busy_{std::move(is_busy)} {}

TlsHandshakes::~TlsHandshakes() = default;

void TlsHandshakes::start(Descriptor socket, std::unique_ptr<TlsStream> stream, Duration timeout, Done done) {
  attempts_.insert(
      std::make_unique<Attempt>(*this, std::move(socket), std::move(stream), timeout, std::move(done)));
}

void TlsHandshakes::enqueue(Attempt& attempt, bool is_urgent) {
  if (ready_.empty()) {
    waiting_since_ = monotonic_now();
    credit_ = std::min(credit_, Instant::duration{});
    loop_.at_turn_end([this] { take_turn(); });
  }
  is_urgent ? ready_.push_front(&attempt) : ready_.push_back(&attempt);
}

void TlsHandshakes::take_turn() {
  Instant now = monotonic_now();
  credit_ += (now - waiting_since_) / others_share;
  if (!is_busy_()) credit_ = std::max(credit_, Instant::duration{1});
  while (credit_.count() > 0 && !ready_.empty()) {
    Attempt* attempt = ready_.front();
    ready_.pop_front();
    if (attempt->step()) attempts_.erase(attempt);
    const Instant began = std::exchange(now, monotonic_now());
    credit_ -= now - began;
  }
  waiting_since_ = now;
  if (!ready_.empty()) loop_.at_turn_end([this] { take_turn(); });
}

}  // namespace fanlight::net
