#include "identity/keys/key_ring.h"

#include "base/log.h"
#include "base/metrics.h"
#include "identity/keys/key_fetch.h"

namespace fanlight::identity {
namespace {

// Room for some 16,000 tokens. Those that wait for the provider get half, so that they cannot shut out
// others.
constexpr size_t max_queued_weight = 64 * megabyte;
constexpr size_t least_check_weight = 4 * kilobyte;

constexpr TokenError too_many_checks{TokenError::Kind::unverifiable, "too many tokens wait to be checked"};

const Counter signature_checks_total{"fanlight_token_signature_checks_total",
                                     "Tokens that were checked against public keys."};
const Counter key_fetches_total{"fanlight_jwks_fetches_total", "Requests for auth.jwks_url."};
const Counter key_fetch_failures_total{"fanlight_jwks_failures_total",
                                       "Requests for auth.jwks_url that brought no usable key."};

}  // namespace

Result<std::unique_ptr<KeyRing>> KeyRing::open(const config::AuthConfig& config) {
  auto ring = std::make_unique<KeyRing>();
  if (const auto loaded = ring->reload(config); !loaded) return fail(loaded.error());
  return ring;
}

Result<void> KeyRing::reload(const config::AuthConfig& config) {
  auto from_file = read_key_file(config.key_file);
  if (!from_file) return fail(from_file.error());
  const std::lock_guard lock{mutex_};
  const bool is_same_provider = config.jwks_url == current_->config.jwks_url;
  current_ = std::make_shared<const KeySet>(
      KeySet{config, std::move(*from_file), is_same_provider ? current_->fetched : PublicKeys{}});
  ++version_;
  if (current_->has_provider() && config.audience.empty()) log::warning("{}", missing_audience_warning);
  thread_.loop().post([this] { fetch(); });
  return {};
}

KeySetPtr KeyRing::current() const {
  const std::lock_guard lock{mutex_};
  return current_;
}

bool KeyRing::is_ready() const {
  const KeySetPtr keys = current();
  return keys->config.jwks_url.empty() || !keys->fetched.empty() || !keys->from_file.empty();
}

size_t KeyRing::Check::weight() const { return std::max(token.size(), least_check_weight); }

void KeyRing::verify(std::string_view token, Duration leeway, net::Loop& caller, Callback<Verdict> done) {
  Check check{std::string{token}, leeway, &caller, std::move(done)};
  const size_t queued = queued_weight_ += check.weight();
  if (queued > max_queued_weight) return finish(std::move(check), fail_with(too_many_checks));
  thread_.loop().post([this, check = std::move(check)]() mutable { run(std::move(check), true); });
}

void KeyRing::run(Check check, bool may_fetch) {
  const auto token = Jwt::parse(check.token);
  if (!token) return finish(std::move(check), fail_with(token.error()));
  const KeySetPtr keys = current();
  signature_checks_total.add();
  if (auto verdict = keys->verify_with_keys(*token, check.leeway))
    return finish(std::move(check), std::move(*verdict));

  const bool has_url = !keys->config.jwks_url.empty();
  if (const Instant now = monotonic_now();
      may_fetch && has_url && !is_fetching_ && now >= next_fetch_on_demand_) {
    next_fetch_on_demand_ = now + keys->config.jwks_cooldown;
    fetch();
  }
  if (!may_fetch || !is_fetching_) {
    Verdict refusal = without_key(*token, !may_fetch || !has_url);
    return finish(std::move(check), std::move(refusal));
  }
  if (awaiting_weight_ > max_queued_weight / 2) return finish(std::move(check), fail_with(too_many_checks));
  awaiting_weight_ += check.weight();
  awaiting_keys_.push_back(std::move(check));
}

void KeyRing::finish(Check check, Verdict verdict) {
  queued_weight_ -= check.weight();
  check.caller->answer(std::move(check.done), std::move(verdict));
}

// The verdict on a token whose key is unknown. A client discards a token that is called invalid, so that is
// not said if the last fetch failed, or if the token's iat shows that it may be newer than the fetched keys.
Verdict KeyRing::without_key(const Jwt& token, bool is_just_fetched) const {
  using enum TokenError::Kind;
  if (!last_failure_.empty())
    return refuse_token(unverifiable, "its key is unknown, and auth.jwks_url cannot be read");
  if (!is_just_fetched && token.claims()["iat"].as_int() >= fetch_began_.time_since_epoch() / 1s)
    return refuse_token(unverifiable, "its key is unknown, and auth.jwks_url was read a moment ago");
  return refuse_token(invalid, "none of the keys in auth.jwks_url or auth.key_file signed it");
}

void KeyRing::fetch() {
  if (is_fetching_) return;
  const std::string url = current()->config.jwks_url;
  if (url.empty()) return last_failure_.clear();
  if (!client_) client_.emplace(thread_.loop());
  is_fetching_ = true;
  fetch_began_ = wall_now();
  key_fetches_total.add();
  client_->send(key_set_call(url), [this, url](const Result<net::HttpAnswer>& answer) { take(url, answer); });
}

void KeyRing::take(const std::string& url, const Result<net::HttpAnswer>& answer) {
  is_fetching_ = false;
  const auto adopted = adopt(url, answer);
  const KeySetPtr keys = current();
  if (url != keys->config.jwks_url) {
    fetch();
    if (is_fetching_) return;
  } else if (adopted) {
    if (!std::exchange(last_failure_, {}).empty()) log::info("auth.jwks_url can be read again");
  } else {
    key_fetch_failures_total.add();
    if (std::exchange(last_failure_, adopted.error()) != adopted.error())
      log::error("auth.jwks_url cannot be read{}: {}", keys->fetched.empty() ? "" : ", so its last keys stay",
                 adopted.error());
  }
  const config::AuthConfig& config = keys->config;
  refresh_timer_.start(adopted ? config.jwks_refresh : std::min(config.jwks_cooldown, config.jwks_refresh));
  awaiting_weight_ = 0;
  for (Check& check : std::exchange(awaiting_keys_, {})) run(std::move(check), false);
}

Result<void> KeyRing::adopt(const std::string& url, const Result<net::HttpAnswer>& answer) {
  auto fetched = read_fetched_keys(answer);
  if (!fetched) return fail(fetched.error());
  // A new version would empty the workers' caches.
  if (answer->body == adopted_text_ && !current()->fetched.empty()) return {};
  const std::lock_guard lock{mutex_};
  if (url != current_->config.jwks_url) return {};
  adopted_text_ = answer->body;
  current_ =
      std::make_shared<const KeySet>(KeySet{current_->config, current_->from_file, std::move(*fetched)});
  ++version_;
  return {};
}

}  // namespace fanlight::identity
