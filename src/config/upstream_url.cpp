#include "config/upstream_url.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "config/formats/formats.h"

namespace fanlight::config {

std::optional<UpstreamUrl> UpstreamUrl::parse(const std::string& text) {
  constexpr std::string_view after_scheme = "://";
  const size_t scheme_size = text.find(after_scheme);
  if (scheme_size == std::string::npos) return std::nullopt;
  const size_t host_start = scheme_size + after_scheme.size();
  const size_t path_start = std::min(text.find('/', host_start), text.size());
  const auto origin = formats::origin().read({text.substr(0, path_start)});
  std::string path = text.substr(path_start);
  if (!origin || path.find_first_of("?#") != std::string::npos ||
      !std::ranges::all_of(path, absl::ascii_isgraph))
    return std::nullopt;
  path.erase(path.find_last_not_of('/') + 1);

  UpstreamUrl url{.is_secure = origin->starts_with("https"),
                  .authority = origin->substr(host_start),
                  .path = std::move(path)};
  const size_t colon = url.authority.ends_with(']') ? std::string::npos : url.authority.rfind(':');
  url.host = url.authority.substr(0, colon);
  if (url.host.starts_with('[')) url.host = url.host.substr(1, url.host.size() - 2);
  url.port = colon != std::string::npos ? url.authority.substr(colon + 1) : url.is_secure ? "443" : "80";
  return url;
}

}  // namespace fanlight::config
