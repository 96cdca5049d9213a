#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "base/pinned.h"
#include "base/result.h"

struct ssl_st;
struct ssl_ctx_st;

// TLS 1.2 and 1.3, on OpenSSL.
namespace fanlight::net {

// One side's certificate, and the certificates that it trusts. A context never changes, so any thread may use
// it. A stream keeps alive what it needs of its context.
class TlsContext {
 public:
  // Both files are PEM. The certificate's may hold its chain after it.
  [[nodiscard]] static Result<TlsContext> for_server(const std::filesystem::path& certificate,
                                                     const std::filesystem::path& key);

  // Trusts the system's authorities, or those that SSL_CERT_FILE and SSL_CERT_DIR name.
  [[nodiscard]] static const TlsContext& for_client();

  // Trusts only the first certificate of this file, whatever its names and dates.
  [[nodiscard]] static Result<TlsContext> for_client_of(const std::filesystem::path& certificate);

  // When a server's certificate expires, as text for the log.
  [[nodiscard]] std::string expiry() const;
  [[nodiscard]] bool has_expired() const;

 private:
  friend class TlsStream;

  TlsContext();

  std::shared_ptr<ssl_ctx_st> native_;
};

// One end of a TLS connection, on a socket that it borrows. It has no buffer unless a record is half read
// or the socket is full. It stays on one thread.
class TlsStream : Pinned {
 public:
  enum class Step : char { done, wants_read, wants_write, not_tls };

  static constexpr size_t record_size = size_t{16} * 1024;

  [[nodiscard]] static std::unique_ptr<TlsStream> accept(const TlsContext& context, int socket);

  // `host` is the name or address that the certificate must have.
  [[nodiscard]] static std::unique_ptr<TlsStream> connect(const TlsContext& context, int socket,
                                                          const std::string& host);

  TlsStream(const TlsContext& context, int socket);
  ~TlsStream();

  // Goes as far as the socket allows. After `not_tls` the peer's bytes are still unread.
  [[nodiscard]] Result<Step> shake_hands();

  [[nodiscard]] bool is_server() const;

  // Like recv(), into a buffer of at least two records. Nothing that could be decrypted stays behind, so the
  // socket's readiness tells when to call again. The end may come with the last bytes: see has_ended().
  [[nodiscard]] ssize_t receive(std::span<char> buffer);
  [[nodiscard]] bool has_ended() const { return has_ended_; }

  // Like writev(), filling each TLS record as far as the pieces allow. Encrypted bytes that the socket did
  // not take are kept for send_unsent().
  [[nodiscard]] ssize_t send(std::span<const iovec> pieces);

  // Writes the encrypted bytes that were kept. Returns what the system's send() does.
  [[nodiscard]] ssize_t send_unsent();
  [[nodiscard]] bool has_unsent() const { return !unsent_.empty(); }

  // Tells the peer that nothing more follows.
  void send_end();

 private:
  struct Wire;

  [[nodiscard]] bool seal(std::string_view text);
  [[nodiscard]] bool send_sealed();
  void keep_unsent(std::string bytes);

  ssl_st* native_;
  int socket_;
  bool is_established_ = false;
  bool has_ended_ = false;
  std::string unsent_;
};

}  // namespace fanlight::net
