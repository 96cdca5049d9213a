#include "identity/keys/key_fetch.h"

#include <fmt/core.h>

#include "config/config.h"

namespace fanlight::identity {

net::HttpCall key_set_call(const std::string& url) {
  return {.url = url, .headers = {"Accept: application/json"}, .timeout = 5s, .max_reply = megabyte};
}

Result<PublicKeys> read_fetched_keys(const Result<net::HttpAnswer>& answer) {
  if (!answer) return fail(answer.error());
  if (answer->status != 200) return fail(fmt::format("it answered {}", answer->status));
  return read_json_keys(answer->body);
}

}  // namespace fanlight::identity
