#include "config/url.h"

#include <map>
#include <memory>

#include <curl/curl.h>

#include "base/text.h"
#include "config/formats/rules.h"
#include "config/redis_url.h"

namespace fanlight::config {

std::optional<Url> Url::parse(const std::string& text) {
  static const std::map<std::string, std::string> usual_ports{
      {"http", "80"}, {"https", "443"}, {"redis", "6379"}, {"rediss", "6379"}};
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed{curl_url(), curl_url_cleanup};
  if (!std::ranges::all_of(text, absl::ascii_isgraph) ||
      curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), CURLU_NON_SUPPORT_SCHEME | CURLU_PATH_AS_IS) !=
          CURLUE_OK)
    return std::nullopt;
  const auto part = [&parsed](CURLUPart which) {
    char* found = nullptr;
    curl_url_get(parsed.get(), which, &found, 0);
    const std::unique_ptr<char, decltype(&curl_free)> owner{found, curl_free};
    return found == nullptr ? std::nullopt : std::optional<std::string>{found};
  };

  Url url{.scheme = part(CURLUPART_SCHEME).value_or(""), .path = part(CURLUPART_PATH).value_or("")};
  // libcurl would also take one slash after the scheme, or three.
  if (!usual_ports.contains(url.scheme) ||
      text.find_first_not_of('/', url.scheme.size() + 1) != url.scheme.size() + 3)
    return std::nullopt;
  url.is_secure = url.scheme == "https" || url.scheme == "rediss";
  url.is_bare = !part(CURLUPART_USER) && text.find_first_of("?#") == std::string::npos;
  url.path.erase(url.path.find_last_not_of('/') + 1);
  url.host = url.authority = absl::AsciiStrToLower(part(CURLUPART_HOST).value_or(""));
  if (url.host.starts_with('[')) url.host = url.host.substr(1, url.host.size() - 2);
  if (!formats::is_alphanumeric_or(url.host, "-._:")) return std::nullopt;
  if (const auto zone = part(CURLUPART_ZONEID)) url.host += '%' + *zone;
  url.port = part(CURLUPART_PORT).value_or(usual_ports.at(url.scheme));
  if (url.port != usual_ports.at(url.scheme)) url.authority += ':' + url.port;
  return url;
}

std::optional<Url> parse_upstream_url(const std::string& text) {
  const auto url = Url::parse(text);
  return url && url->is_bare && url->scheme.starts_with("http") ? url : std::nullopt;
}

std::optional<RedisUrl> parse_redis_url(std::string text) {
  if (!text.starts_with("redis://") && !text.starts_with("rediss://")) return std::nullopt;
  // The login is taken out first, because libcurl refuses a generated password that holds a plain / or @.
  std::string login;
  if (const size_t at = text.rfind('@'), start = text.find("//") + 2; at != std::string::npos) {
    login = text.substr(start, at - start);
    text.erase(start, at + 1 - start);
  }
  const auto url = Url::parse(text);
  if (!url || !url->is_bare || url->port == "0" || std::ranges::any_of(login, absl::ascii_iscntrl))
    return std::nullopt;
  const size_t colon = login.find(':');
  const bool has_user = colon != std::string::npos;
  const auto user = percent_decode(has_user ? login.substr(0, colon) : "");
  const auto password = percent_decode(has_user ? login.substr(colon + 1) : login);
  const auto database = parse_number<std::uint32_t>(url->path.empty() ? "0" : url->path.substr(1));
  if (!user || !password || !database) return std::nullopt;
  return RedisUrl{*url, *user, *password, *database};
}

}  // namespace fanlight::config
