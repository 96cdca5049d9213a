#pragma once

#include <string_view>

// What a user's id may be.
namespace fanlight::identity {

inline constexpr size_t max_uid_size = 128;

// The ids that rules and policies see for callers who are no user.
inline constexpr const char* visitor_uid = "anonymous";
inline constexpr const char* service_uid = "service";
inline constexpr std::string_view api_key_uid_prefix = "api-key:";

inline constexpr const char* reserved_uid_cause =
    "the ids anonymous, service and api-key:… are reserved; give the user another id";

// Whether the text is 1 to max_uid_size bytes of UTF-8 without NUL.
[[nodiscard]] bool is_uid(std::string_view text);

// A user with such an id would share the rows and channels of the visitors, the service key or an API key.
[[nodiscard]] bool is_reserved_uid(std::string_view uid);

}  // namespace fanlight::identity
