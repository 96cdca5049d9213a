#include "config/redis_url.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "base/text.h"

namespace fanlight::config {
namespace {

bool read_redis_login(std::string_view text, RedisUrl& url) {
  const size_t colon = text.find(':');
  const bool has_user = colon != std::string_view::npos;
  const auto user = percent_decode(text.substr(0, has_user ? colon : 0));
  const auto password = percent_decode(text.substr(has_user ? colon + 1 : 0));
  url.user = user.value_or("");
  url.password = password.value_or("");
  return user && password;
}

bool read_redis_host(std::string_view text, RedisUrl& url) {
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    url.port = parse_number<std::uint16_t>(text.substr(colon + 1)).value_or(0);
    text = text.substr(0, colon);
  }
  const bool is_bracketed = text.starts_with('[') && text.ends_with(']');
  url.host = is_bracketed ? text.substr(1, text.size() - 2) : text;
  const std::string_view marks = is_bracketed ? ":.%" : ".-_";
  return url.port != 0 && !url.host.empty() && std::ranges::all_of(url.host, [marks](char each) {
           return absl::ascii_isalnum(each) || marks.find(each) != std::string_view::npos;
         });
}

}  // namespace

std::optional<RedisUrl> parse_redis_url(std::string_view text) {
  RedisUrl url{.is_secure = text.starts_with("rediss://")};
  if (!url.is_secure && !text.starts_with("redis://")) return std::nullopt;
  if (std::ranges::any_of(text, absl::ascii_iscntrl)) return std::nullopt;
  text.remove_prefix(text.find("//") + 2);
  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    if (!read_redis_login(text.substr(0, at), url)) return std::nullopt;
    text.remove_prefix(at + 1);
  }
  const size_t slash = std::min(text.find('/'), text.size());
  if (slash + 1 < text.size()) {
    const auto database = parse_number<std::uint32_t>(text.substr(slash + 1));
    if (!database) return std::nullopt;
    url.database = *database;
  }
  if (!read_redis_host(text.substr(0, slash), url)) return std::nullopt;
  return url;
}

}  // namespace fanlight::config
