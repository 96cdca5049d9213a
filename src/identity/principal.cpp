#include "identity/principal.h"

namespace fanlight::identity {

Json find_id_claim(Json claims, std::string_view name) {
  return claims[name == "sid" && !claims[name].exists() ? "session_id" : name];
}

std::string Principal::id_claim(std::string_view name) const {
  return find_id_claim(Json::trusted(claims), name).as_id().value_or("");
}

std::string expiry_json(std::chrono::sys_seconds expires) {
  return expires == Principal::no_expiry ? "null" : std::to_string(expires.time_since_epoch().count());
}

}  // namespace fanlight::identity
