// The input is a file's TOML. A form feed may follow, and then variables, one to a line.
#include <unistd.h>

#include <algorithm>

#include "base/ip_address.h"
#include "base/text.h"
#include "config/formats/formats.h"
#include "config/loading/load.h"
#include "config/redis_url.h"
#include "config/url.h"
#include "fuzz.h"

namespace fanlight::fuzz {
namespace {

Result<config::LoadedConfig> load_from(std::string_view input) {
  // The comment keeps the variable from being empty, which would send the loader to look for a file.
  std::vector<std::string> variables{"FANLIGHT_CONFIG=" + std::string{take_until(input, '\f')} + "\n#"};
  while (!input.empty()) variables.emplace_back(take_until(input, '\n'));
  std::vector<char*> entries(variables.size() + 1);
  std::ranges::transform(variables, entries.begin(), [](std::string& each) { return each.data(); });
  char** const own = std::exchange(environ, entries.data());
  auto loaded = config::load_config("");
  environ = own;
  return loaded;
}

// The server parses these again, and does not expect a failure.
void check_accepted(const config::Config& accepted) {
  for (const std::string& range : accepted.server.trusted_proxies)
    require(IpRange::parse(range).has_value(), "an accepted range parses", range);
  for (const config::RouteConfig& route : accepted.routes) {
    for (const std::string& text : route.upstreams) {
      const auto url = config::parse_upstream_url(text);
      require(url && !url->host.empty() && parse_number<std::uint16_t>(url->port), "an accepted URL parses",
              text);
    }
  }
  const std::string& redis = accepted.cluster.url;
  require(redis.empty() || config::parse_redis_url(redis), "an accepted Redis URL parses", redis);
  for (const config::ChannelRule& rule : accepted.channels) {
    std::ignore = rule.match.matches("room:a.b/c", [](std::string_view /*name*/, std::string_view segment) {
      require(segment.find_first_of(":/") == std::string_view::npos, "a placeholder is one segment", segment);
      return true;
    });
  }
}

template <class Value>
void check_shown(const config::Format<Value>& format, std::string_view text) {
  const auto value = format.read({std::string{text}});
  if (!value) return;
  const std::string shown = format.show(*value);
  require(format.read({shown}) == *value, "a value is read as it is shown", shown);
}

}  // namespace

void config(std::string_view input) {
  const auto loaded = load_from(input);
  if (loaded) {
    check_accepted(loaded->config);
  } else {
    for (const std::string_view line : split(loaded.error(), '\n'))
      require(!line.empty() && escape_controls(line) == line, "each problem is one plain line", line);
    require(is_valid_utf8(loaded.error()) || !is_valid_utf8(input), "problems are told in UTF-8",
            loaded.error());
  }
  check_shown(config::formats::size(0, megabyte * megabyte), input);
  check_shown(config::formats::duration(0ms, 24h * 10'000), input);
  check_shown(config::formats::origin(), input);
}

}  // namespace fanlight::fuzz
