#include <ctime>

#include <fmt/chrono.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "net/tls/tls.h"

namespace fanlight::net {
namespace {

// AES-128 first, since a fan-out encrypts every byte once for each subscriber.
constexpr const char* tls_1_3_ciphers =
    "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";
constexpr const char* tls_1_2_ciphers = "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20";

// The post-quantum exchange comes first, and then the rest, cheapest first. Some systems prefer P-384, which
// makes a handshake several times as costly.
constexpr const char* key_exchanges =
    OPENSSL_VERSION_PREREQ(3, 5) ? "?X25519MLKEM768:X25519:P-256:P-384" : "X25519:P-256:P-384";

tl::unexpected<std::string> unusable_tls_file(std::string_view setting, const std::filesystem::path& file,
                                              std::string_view expected) {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  const char* reason = ERR_reason_error_string(error);
  return fail(fmt::format("{}: cannot use {}: {}", setting, file.string(),
                          ERR_SYSTEM_ERROR(error) ? std::generic_category().message(ERR_GET_REASON(error))
                                                  : fmt::format("it must be {} (OpenSSL: {})", expected,
                                                                reason == nullptr ? "no reason" : reason)));
}

Result<void> use_certificate(SSL_CTX* context, const std::filesystem::path& file) {
  if (SSL_CTX_use_certificate_chain_file(context, file.c_str()) == 1) return {};
  return unusable_tls_file("server.tls_certificate", file, "a PEM certificate, followed by its chain");
}

int choose_http_1(SSL* /*stream*/, const unsigned char** chosen, unsigned char* size,
                  const unsigned char* offered, unsigned offered_size, void* /*argument*/) {
  static constexpr std::string_view spoken = "\x08http/1.1\x08http/1.0";
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size,
                                            reinterpret_cast<const unsigned char*>(spoken.data()),
                                            spoken.size(), offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

int match_pinned_certificate(X509_STORE_CTX* shown, void* pinned) {
  if (X509_cmp(X509_STORE_CTX_get0_cert(shown), static_cast<X509*>(pinned)) == 0) return 1;
  X509_STORE_CTX_set_error(shown, X509_V_ERR_CERT_REJECTED);
  return 0;
}

}  // namespace

TlsContext::TlsContext() : native_{SSL_CTX_new(TLS_method()), SSL_CTX_free} {
  SSL_CTX* context = native_.get();
  if (context == nullptr) throw std::bad_alloc{};
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // Sessions resume from tickets, which cost the server no memory.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  // Refuse to give a passphrase. Otherwise OpenSSL would ask for one on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
}

Result<TlsContext> TlsContext::for_server(const std::filesystem::path& certificate,
                                          const std::filesystem::path& key) {
  TlsContext made;
  SSL_CTX* context = made.native_.get();
  SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_ciphersuites(context, tls_1_3_ciphers);
  SSL_CTX_set_cipher_list(context, tls_1_2_ciphers);
  SSL_CTX_set1_groups_list(context, key_exchanges);
  SSL_CTX_set_num_tickets(context, 1);
  SSL_CTX_set_mode(context, SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_alpn_select_cb(context, choose_http_1, nullptr);
  // With the key loaded first, OpenSSL quietly drops one that does not match the certificate. The last check
  // then reports the mismatch.
  if (SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1)
    return unusable_tls_file("server.tls_key", key, "a PEM private key without a passphrase");
  if (const auto used = use_certificate(context, certificate); !used) return fail(used.error());
  if (SSL_CTX_check_private_key(context) != 1) {
    ERR_clear_error();
    return fail(fmt::format("server.tls_key: {} is not the key of {}", key.string(), certificate.string()));
  }
  return made;
}

const TlsContext& TlsContext::for_client() {
  static const TlsContext shared = [] {
    TlsContext made;
    SSL_CTX_set_verify(made.native_.get(), SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_default_verify_paths(made.native_.get());
    return made;
  }();
  return shared;
}

Result<TlsContext> TlsContext::for_client_of(const std::filesystem::path& certificate) {
  TlsContext made;
  SSL_CTX* context = made.native_.get();
  SSL_CTX_set1_groups_list(context, key_exchanges);
  // The context only stores the pinned certificate. It has no key, so it never presents it to the peer.
  if (const auto used = use_certificate(context, certificate); !used) return fail(used.error());
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context, match_pinned_certificate, SSL_CTX_get0_certificate(context));
  return made;
}

std::string TlsContext::expiry() const {
  std::tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(native_.get())), &time);
  return fmt::format("{:%Y-%m-%d %H:%M} UTC", time);
}

bool TlsContext::has_expired() const {
  return X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(native_.get()))) < 0;
}

}  // namespace fanlight::net
