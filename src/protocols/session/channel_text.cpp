#include "protocols/session/channel_text.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/text.h"

namespace fanlight::protocols {

// PostgreSQL's text cannot hold a NUL.
bool is_event_name(std::string_view name) {
  constexpr size_t max_size = 256;
  return name.size() <= max_size && name.find('\0') == std::string_view::npos;
}

bool is_channel_name(std::string_view name) {
  return !name.empty() && is_event_name(name) && name.find('*') == std::string_view::npos;
}

void append_message_json(std::string& out, const channels::Message& message) {
  append_json_string(out += R"({"channel":)", message.channel.name);
  if (message.event.empty()) {
    out += R"(,"event":"message")";
  } else {
    append_json_string(out += R"(,"event":)", message.event);
  }
  append_all(out, R"(,"seq":)", fmt::format_int{message.position.seq}.c_str(), R"(,"ts":)",
             fmt::format_int{message.time.time_since_epoch().count()}.c_str());
  if (!message.user.empty()) append_json_string(out += R"(,"from":)", message.user);
  append_all(out, R"(,"data":)", message.data, "}");
}

void append_states_json(std::string& out, const channels::Roster& roster) {
  out += '{';
  for (const auto& [who, state] : roster) {
    identity::append_text(out += '"', who);
    ((out += '"') += ':').append(*state) += ',';
  }
  if (!roster.empty()) out.pop_back();
  out += '}';
}

}  // namespace fanlight::protocols
