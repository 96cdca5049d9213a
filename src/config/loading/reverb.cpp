#include <algorithm>

#include <fmt/core.h>

#include "config/loading/draft.h"
#include "config/pusher_apps.h"
#include "config/settings/settings.h"

// Reverb's variables, as the settings of one more Pusher app.
namespace fanlight::config {
namespace {

class ReverbReader {
 public:
  ReverbReader(const std::map<std::string, std::string>& variables, ConfigDraft& draft)
      : variables_{variables}, draft_{draft} {}

  std::vector<std::string> read() {
    if (!variables_.contains("REVERB_APP_ID") && !variables_.contains("REVERB_APP_KEY")) return {};
    draft_.add_entry(section("pusher.apps"));
    require("id", "REVERB_APP_ID");
    require("key", "REVERB_APP_KEY");
    require("secret", "REVERB_APP_SECRET");
    if (const auto most = text("REVERB_APP_MAX_CONNECTIONS"); most && *most != "0")
      set("pusher.apps", "max_connections", *most, "REVERB_APP_MAX_CONNECTIONS");
    read_client_events();
    read_sizes();
    set_app("max_members", 1'000'000'000);
    set_app("max_channel_name", 240);
    set_app("max_event_name", 1000);
    set_app("max_event_channels", 1000);
    set_app("max_batch", 1000);
    suggest("pusher", "activity_timeout", "30s");
    if (value("REVERB_SCALING_ENABLED", formats::boolean(), false) && !draft_.config().cluster.backend)
      draft_.report("REVERB_SCALING_ENABLED", "several nodes need cluster.backend");
    return used_;
  }

 private:
  static const Section& section(std::string_view name) {
    return *std::ranges::find(config_sections(), name, &Section::name);
  }

  // Laravel reads the word null as no value.
  std::optional<std::string> text(const std::string& name) {
    const auto found = variables_.find(name);
    if (found == variables_.end() || found->second == "null") return std::nullopt;
    used_.push_back(name);
    return found->second;
  }

  template <class Value>
  Value value(const std::string& name, const Format<Value>& format, Value fallback) {
    const auto written = text(name);
    if (!written) return fallback;
    const auto parsed = format.read({*written});
    if (!parsed) draft_.report(name, parsed.error());
    return parsed.value_or(fallback);
  }

  void set(std::string_view section_name, std::string_view key, const std::string& written,
           const std::string& variable = "REVERB_APP_ID") {
    const Section& home = section(section_name);
    draft_.set(home, *std::ranges::find(home.settings, key, &Setting::key), {written}, {.name = variable});
  }

  void set_app(std::string_view key, size_t number) { set("pusher.apps", key, std::to_string(number)); }

  // Sets a setting outside the app, unless the user has already set it.
  void suggest(std::string_view section_name, std::string_view key, const std::string& written) {
    if (draft_.places_of(fmt::format("{}.{}", section_name, key)).empty()) set(section_name, key, written);
  }

  void require(std::string_view key, const std::string& variable) {
    if (const auto written = text(variable)) return set("pusher.apps", key, *written, variable);
    draft_.report(variable, "it is missing; a Reverb app needs an id, a key and a secret");
  }

  void read_client_events() {
    const std::string senders = text("REVERB_APP_ACCEPT_CLIENT_EVENTS_FROM").value_or("members");
    set("pusher.apps", "client_events", senders == "members" || senders == "all" ? "true" : "false");
    size_t rate = 1000;
    if (value("REVERB_APP_RATE_LIMITING_ENABLED", formats::boolean(), false)) {
      const auto count = formats::count(1, 1'000'000'000);
      const auto attempts = value<size_t>("REVERB_APP_RATE_LIMIT_MAX_ATTEMPTS", count, 60);
      const auto seconds = value<size_t>("REVERB_APP_RATE_LIMIT_DECAY_SECONDS", count, 60);
      rate = (attempts + seconds - 1) / seconds;
    }
    set_app("client_events_per_second", rate);
  }

  // Reverb measures an event after escaping, and with all that surrounds it.
  void read_sizes() {
    const auto size = formats::size(1, 8 * megabyte);
    size_t largest = PusherApp{}.max_event_size;
    for (const char* name : {"REVERB_APP_MAX_MESSAGE_SIZE", "REVERB_MAX_REQUEST_SIZE"})
      largest = std::max(largest, value(name, size, largest));
    set_app("max_event_size", largest);
    set_app("max_member_size", largest);
    if (largest > draft_.config().hub.max_message_size)
      suggest("hub", "max_message_size", std::to_string(largest));
  }

  const std::map<std::string, std::string>& variables_;
  ConfigDraft& draft_;
  std::vector<std::string> used_;
};

}  // namespace

std::vector<std::string> read_reverb_variables(const std::map<std::string, std::string>& variables,
                                               ConfigDraft& draft) {
  return ReverbReader{variables, draft}.read();
}

}  // namespace fanlight::config
