#include "drivers/postgres/connections/wire.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include <libpq-fe.h>
#include <openssl/ssl.h>

#include "base/text.h"

namespace fanlight::postgres {
namespace {

constexpr auto dial_timeout = 5s;  // for each address

// PostgreSQL's SQLSTATE, and the words of PgBouncer and Supavisor, which have no state of their own for it.
bool says_full(std::string_view message) {
  constexpr std::array<std::string_view, 4> signs{" 53300: ", "no more connections allowed",
                                                  "max clients reached", "ax client connections reached"};
  return std::ranges::any_of(
      signs, [message](std::string_view sign) { return message.find(sign) != std::string_view::npos; });
}

size_t bytes_waiting(int socket) {
  int count = 0;
  ::ioctl(socket, FIONREAD, &count);
  return count;
}

// Before 15.19 and the matching releases of other versions, libpq may leave the end of a long TLS record in
// OpenSSL, where polling the socket does not find it. PostgreSQL's own records are short enough, but a
// proxy's may not be.
bool read_whole_records(pg_conn* connection) {
  while (PQconsumeInput(connection) != 0) {
    const auto* tls = static_cast<const SSL*>(PQsslStruct(connection, "OpenSSL"));
    if (tls == nullptr || SSL_pending(tls) == 0) return true;
  }
  return false;
}

}  // namespace

void Wire::Finish::operator()(pg_conn* connection) const { PQfinish(connection); }

Wire::Wire(net::Loop& loop, const Address& address, Mode mode, Callbacks callbacks)
    : loop_{loop}, callbacks_{std::move(callbacks)}, hides_errors_{address.may_be_misread} {
  dialling_.spawn(dial(address.url + address.host_order, mode));
}

Wire::Wire(net::Loop& loop, Native native, Callbacks callbacks)
    : loop_{loop}, callbacks_{std::move(callbacks)}, native_{std::move(native)} {
  continue_dialling(PGRES_POLLING_OK);
}

Wire::Native Wire::detach() {
  state_ = State::ended;
  stop_watching();
  timer_.stop();
  return std::move(native_);
}

Wire::Native Wire::start_connecting(const std::string& url, Mode mode) {
  // Order matters: the URL, passed as `dbname`, overrides the options before it, and those after it override
  // the URL.
  const std::array<const char*, 6> names{"fallback_application_name", "keepalives_idle", "dbname",
                                         "client_encoding",           "replication",     nullptr};
  const std::array<const char*, 6> values{
      "fanlight", "30", url.c_str(), "UTF8", mode == Mode::replication ? "database" : nullptr, nullptr};
  return Native{PQconnectStartParams(names.data(), values.data(), 1)};
}

// libpq blocks while it looks up the first host's name, so that step runs off the loop.
Async<> Wire::dial(std::string url, Mode mode) {
  Pending<Native> started;
  loop_.offload([url, mode, done = loop_.answering(Callback<Native>{started.callback()})]() mutable {
    done(start_connecting(url, mode));
  });
  native_ = co_await started;
  if (state_ == State::ended) co_return;
  // Notices can quote rows, so they stay out of the log.
  PQsetNoticeProcessor(native(), [](void*, const char*) {}, nullptr);
  // Only so does a failure to connect show its SQLSTATE.
  PQsetErrorVerbosity(native(), PQERRORS_VERBOSE);
  timer_.start(dial_timeout);
  continue_dialling(PQstatus(native()) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING);
}

void Wire::continue_dialling(int status) {
  if (status == PGRES_POLLING_FAILED) return fail();
  watched_ = Descriptor{::fcntl(PQsocket(native()), F_DUPFD_CLOEXEC, 0)};
  if (!watched_.is_open()) return fail(errno_text());
  watch_.emplace(loop_, watched_.number(), static_cast<net::Watch::Listener&>(*this));
  watch_->want({.read = status != PGRES_POLLING_WRITING, .write = status == PGRES_POLLING_WRITING});
  if (status != PGRES_POLLING_OK) return;
  PQsetnonblocking(native(), 1);
  PQsetErrorVerbosity(native(), PQERRORS_DEFAULT);
  state_ = State::open;
  timer_.stop();
  if (callbacks_.on_open) callbacks_.on_open();
}

void Wire::stop_watching() {
  watch_.reset();
  watched_ = Descriptor{};
}

void Wire::on_ready(net::Watch::Events /*ready*/) {
  if (state_ == State::dialling) {
    // Each step may move libpq to another socket.
    stop_watching();
    return continue_dialling(PQconnectPoll(native()));
  }
  if (!consume_input()) return fail();
  heard_at_ = loop_.now();
  flush();
  if (is_open()) callbacks_.on_input();
}

// libpq does not say how much it holds, so long input is measured at the socket. What arrives during a read
// goes uncounted.
bool Wire::consume_input() {
  constexpr size_t reads_before_measuring = 16;
  constexpr size_t least_read = 8192;
  const size_t before = ++reads_ > reads_before_measuring ? bytes_waiting(PQsocket(native())) : 0;
  if (!read_whole_records(native())) return false;
  if (before > 0)
    input_size_ +=
        std::max(before - std::min(before, bytes_waiting(PQsocket(native()))), std::min(before, least_read));
  return true;
}

void Wire::flush() {
  if (!is_open()) return;
  const int unsent = PQflush(native());
  if (unsent < 0 || PQstatus(native()) == CONNECTION_BAD) return fail();
  watch_->want({.read = true, .write = unsent > 0});
}

void Wire::fail(std::string message) {
  const State before = std::exchange(state_, State::ended);
  if (before == State::ended) return;
  const std::string_view last_message = PQerrorMessage(native());
  if (before == State::dialling && says_full(last_message)) cause_ = Cause::full;
  failure_ = message.empty() ? std::string{trim(last_message.substr(0, last_message.find('\n')))}
                             : std::move(message);
  if (failure_.empty()) failure_ = "the connection was lost";
  if (hides_errors_) failure_ = malformed_url;
  stop_watching();
  timer_.start(0ms);
}

void Wire::fail_for_silence() {
  if (is_open()) cause_ = Cause::silence;
  fail("the database did not answer in time");
}

void Wire::expect_input_within(Duration patience) {
  if (is_open()) timer_.start(patience);
}

void Wire::cancel_expectation() {
  if (is_open()) timer_.stop();
}

// libpq times out an address that does not answer only in blocking mode. Shutting the socket down makes it
// see a failure, and move on to the next address.
bool Wire::dial_next_address() {
  if (state_ != State::dialling || PQstatus(native()) != CONNECTION_STARTED) return false;
  stop_watching();
  ::shutdown(PQsocket(native()), SHUT_RDWR);
  const int status = PQconnectPoll(native());
  if (status == PGRES_POLLING_FAILED) return false;
  timer_.start(dial_timeout);
  continue_dialling(status);
  return true;
}

void Wire::on_timer() {
  if (dial_next_address()) return;
  // After this process has stood still, timers run before the input that came meanwhile is read.
  if (is_open() && bytes_waiting(PQsocket(native())) > 0) return timer_.start(1s);
  if (state_ != State::ended) return fail_for_silence();
  native_.reset();
  callbacks_.on_failure({.message = failure_});
}

}  // namespace fanlight::postgres
