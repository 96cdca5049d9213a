#include "drivers/redis/stream.h"

#include <array>

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace fanlight::redis {
namespace {

constexpr auto time_for_each_address = 2s;
constexpr size_t reads_in_a_turn = 16;

// The certificate must be for the URL's name or address.
BIO* new_tls_filter(const RedisTarget& target) {
  BIO* filter = BIO_new_ssl(target.tls.get(), 1);
  if (filter == nullptr) throw std::bad_alloc{};
  SSL* session = nullptr;
  BIO_get_ssl(filter, &session);
  const char* host = target.url.host.c_str();
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) == 1) return filter;
  if (SSL_set1_host(session, host) != 1) throw std::bad_alloc{};
  SSL_set_tlsext_host_name(session, host);
  return filter;
}

}  // namespace

Result<RedisTarget> RedisTarget::of(const config::ClusterConfig& config) {
  RedisTarget target{config::parse_redis_url(config.url).value_or(config::RedisUrl{})};
  if (!target.url.is_secure) return target;
  target.tls.reset(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX* context = target.tls.get();
  if (context == nullptr) throw std::bad_alloc{};
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  if (config.ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else if (SSL_CTX_load_verify_file(context, config.ca_file.c_str()) != 1) {
    return fail(fmt::format("cluster.ca_file: {} holds no certificate in PEM", config.ca_file.string()));
  }
  return target;
}

RedisStream::RedisStream(net::Loop& loop, const RedisTarget& target, net::Dialler& dialler,
                         Callbacks callbacks)
    : loop_{loop},
      target_{target},
      callbacks_{std::move(callbacks)},
      timer_{loop, [this] { callbacks_.on_failure(failure_); }} {
  dialling_.spawn(dial(dialler));
}

Async<> RedisStream::dial(net::Dialler& dialler) {
  Result<Descriptor> socket = co_await dialler.connect(time_for_each_address);
  if (!socket) co_return fail_soon(socket.error());
  socket_ = std::move(*socket);
  watch_.emplace(loop_, socket_.number(), static_cast<net::Watch::Listener&>(*this));
  BIO* plain = BIO_new_socket(socket_.number(), BIO_NOCLOSE);
  if (plain == nullptr) throw std::bad_alloc{};
  chain_.reset(target_.tls ? BIO_push(new_tls_filter(target_), plain) : plain, BIO_free_all);
  flush();
}

void RedisStream::on_ready(net::Watch::Events ready) {
  if (ready.read) receive();
  flush();
}

void RedisStream::write(std::string_view bytes) {
  output_ += bytes;
  flush();
}

void RedisStream::flush() {
  if (!watch_) return;
  bool is_blocked = false;
  while (sent_ < output_.size()) {
    size_t count = 0;
    ERR_clear_error();
    if (BIO_write_ex(chain_.get(), &output_[sent_], output_.size() - sent_, &count) != 1) {
      if (!BIO_should_retry(chain_.get())) return fail_with_last_error();
      is_blocked = BIO_should_write(chain_.get());
      break;
    }
    sent_ += count;
  }
  if (sent_ == output_.size()) output_.erase(0, std::exchange(sent_, 0));
  watch_->want({.read = true, .write = is_blocked});
}

// The buffer holds any TLS record, so nothing stays behind in OpenSSL that the socket would not announce.
void RedisStream::receive() {
  std::array<char, 64 * kilobyte> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): it is read into
  for (size_t reads = 0; reads < reads_in_a_turn && watch_; ++reads) {
    size_t count = 0;
    ERR_clear_error();
    errno = 0;
    if (BIO_read_ex(chain_.get(), buffer.data(), buffer.size(), &count) != 1) {
      if (!BIO_should_retry(chain_.get())) fail_with_last_error();
      return;
    }
    callbacks_.on_input({buffer.data(), count});
    if (count < buffer.size() && !target_.tls) return;
  }
}

void RedisStream::fail_with_last_error() {
  std::string reason = errno == 0 ? "the connection was closed" : errno_text();
  if (target_.tls) {
    SSL* session = nullptr;
    BIO_get_ssl(chain_.get(), &session);
    if (const auto verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
      reason = fmt::format("its certificate is refused ({}); see cluster.ca_file",
                           X509_verify_cert_error_string(verdict));
    } else if (const char* text = ERR_reason_error_string(ERR_peek_error()); text != nullptr) {
      reason = fmt::format("TLS: {}", text);
    }
  }
  fail_soon(std::move(reason));
}

void RedisStream::fail_soon(std::string reason) {
  watch_.reset();
  failure_ = std::move(reason);
  timer_.start(0ms);
}

void RedisStream::close() {
  dialling_.cancel();
  watch_.reset();
  timer_.stop();
}

}  // namespace fanlight::redis
