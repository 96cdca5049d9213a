#pragma once

#include <optional>
#include <string>

namespace fanlight::config {

// An http, https, redis or rediss URL. The scheme and the host are in lower case.
struct Url {
  std::string scheme;
  bool is_secure = false;
  std::string host;       // without the brackets of an IPv6 address
  std::string port;       // the scheme's own, unless the URL names another
  std::string authority;  // the host and any other port, as in a Host header
  std::string path;       // as written, but with no final `/`
  bool is_bare = false;   // it has no credentials, query or fragment

  [[nodiscard]] static std::optional<Url> parse(const std::string& text);
};

// Where a route passes its requests on to: a bare http or https URL, whose path goes before the request's.
[[nodiscard]] std::optional<Url> parse_upstream_url(const std::string& text);

}  // namespace fanlight::config
