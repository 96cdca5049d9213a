#include "protocols/pusher/signatures.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"

namespace fanlight::protocols::pusher {
namespace {

constexpr std::int64_t max_clock_difference = 600;

// Libraries differ in whether they sign a path before or after they escape it and put a prefix before it.
bool signs_call(const config::PusherApp& app, const net::HttpRequest& request, size_t prefix_size,
                const Parameters& parameters, std::string_view signature) {
  const std::string query = absl::StrJoin(parameters, "&", absl::PairFormatter("="));
  for (const std::string& path : {request.path, percent_decode(request.path).value_or(request.path)}) {
    for (const size_t start : {prefix_size, size_t{0}}) {
      const std::string text = fmt::format("{}\n{}\n{}", request.method, path.substr(start), query);
      if (secrets_equal(signature, signature_of(app, text))) return true;
    }
  }
  return false;
}

}  // namespace

std::string signature_of(const config::PusherApp& app, std::string_view text) {
  return to_hex(hmac_sha256(app.secret, text));
}

bool is_vouched_for(const config::PusherApp& app, std::string_view auth, std::string_view text) {
  return secrets_equal(auth, app.key + ':' + signature_of(app, text));
}

Result<Parameters> verify_call(const config::PusherApp& app, const net::HttpRequest& request,
                               std::string_view prefix) {
  const auto written = request.parameters();
  if (!written) return fail("the query is not percent-encoded UTF-8");
  Parameters parameters;
  for (const auto& [name, value] : *written) {
    if (!parameters.try_emplace(absl::AsciiStrToLower(name), value).second)
      return fail("the query has a parameter twice");
  }
  for (const char* name : {"auth_key", "auth_timestamp", "auth_version", "auth_signature"}) {
    if (!parameters.contains(name)) return fail(fmt::format("the query lacks {}", name));
  }
  if (parameters["auth_key"] != app.key) return fail("auth_key is not this app's key");
  if (parameters["auth_version"] != "1.0") return fail("auth_version must be 1.0");

  const std::int64_t now = wall_now().time_since_epoch() / 1s;
  const auto signed_at = parse_number<std::int64_t>(parameters["auth_timestamp"]).value_or(0);
  if (signed_at < now - max_clock_difference || signed_at > now + max_clock_difference) {
    return fail(fmt::format("auth_timestamp must be within {} s of the server's time, which is {}",
                            max_clock_difference, now));
  }
  const auto digest = parameters.find("body_md5");
  if (digest == parameters.end() ? !request.body.empty() : digest->second != to_hex(md5(request.body)))
    return fail("body_md5 must be the MD5 of the body");

  const std::string signature = parameters["auth_signature"];
  parameters.erase("auth_signature");
  if (!signs_call(app, request, prefix.size(), parameters, signature))
    return fail("auth_signature is wrong; check the app's secret");
  return parameters;
}

}  // namespace fanlight::protocols::pusher
