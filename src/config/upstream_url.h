#pragma once

#include <optional>
#include <string>

namespace fanlight::config {

// Where a route passes its requests on to.
struct UpstreamUrl {
  bool is_secure = false;
  std::string authority;  // the URL's host and any port, as in a Host header
  std::string host;       // without brackets
  std::string port;
  std::string path;  // goes before the request's; empty, or with no final `/`

  // Nothing unless it is an http or https URL without credentials, query or fragment.
  [[nodiscard]] static std::optional<UpstreamUrl> parse(const std::string& text);
};

}  // namespace fanlight::config
