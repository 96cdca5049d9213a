#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "net/loop.h"

namespace fanlight::net {

struct HttpCall {
  std::string url;                   // http or https
  std::vector<std::string> headers;  // each as "Name: value"
  std::optional<std::string> body;   // if set, the call is a POST and follows no redirect
  Duration timeout;                  // of the whole call
  size_t max_reply = 0;              // a longer body fails the call; 0 discards the body
};

struct HttpAnswer {
  int status = 0;
  std::string body;
};

// Calls other servers without blocking its loop, and keeps its connections to them. Certificates are checked
// against the system's authorities, or those in SSL_CERT_FILE. A GET follows a few redirects, but never from
// https to anything else.
class HttpClient : Pinned {
 public:
  explicit HttpClient(Loop& loop);

  // Calls that have not ended are never answered.
  ~HttpClient();

  // A failure does not quote the URL, which may hold a secret.
  void send(HttpCall call, Callback<Result<HttpAnswer>> done);

 private:
  class Transfers;

  std::unique_ptr<Transfers> transfers_;
};

}  // namespace fanlight::net
