#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include <absl/strings/escaping.h>

// What the settings of a [[webhooks]] entry stand for.
namespace fanlight::config {

inline constexpr std::array<std::string_view, 6> webhook_event_names{
    "channel_occupied", "channel_vacated", "member_joined", "member_left", "connect", "disconnect"};

// The signing key for a secret, or nothing if it is malformed or too short. A secret that starts with whsec_
// is base64, which is the form that the Standard Webhooks libraries take.
[[nodiscard]] inline std::optional<std::string> webhook_key(std::string_view secret) {
  constexpr std::string_view prefix = "whsec_";
  if (!secret.starts_with(prefix))
    return secret.size() >= 32 ? std::optional<std::string>{secret} : std::nullopt;
  std::string key;
  const bool is_decoded = absl::Base64Unescape(std::string{secret.substr(prefix.size())}, &key);
  return is_decoded && key.size() >= 24 ? std::optional{key} : std::nullopt;
}

}  // namespace fanlight::config
