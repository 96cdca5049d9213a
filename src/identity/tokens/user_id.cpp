#include "identity/tokens/user_id.h"

#include "base/text.h"

namespace fanlight::identity {

bool is_uid(std::string_view text) {
  return !text.empty() && text.size() <= max_uid_size && is_valid_utf8(text) &&
         text.find('\0') == std::string_view::npos;
}

bool is_reserved_uid(std::string_view uid) {
  return uid == visitor_uid || uid == service_uid || uid.starts_with(api_key_uid_prefix);
}

}  // namespace fanlight::identity
