#include "identity/keys/key_ring.h"

#include "base/monitoring/log.h"
#include "base/monitoring/metrics.h"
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

size_t weight_of(std::string_view token) { return std::max(token.size(), least_check_weight); }

}  // namespace

Result<void> KeyRing::reload(const config::AuthConfig& config) {
  auto from_file = read_key_file(config.key_file);
  if (!from_file) return fail(from_file.error());
  const std::lock_guard lock{mutex_};
  const bool is_same_provider = config.jwks_url == current_->config.jwks_url;
  current_ = std::make_shared<const KeySet>(
      KeySet{config, std::move(*from_file), is_same_provider ? current_->fetched : PublicKeys{}});
  ++version_;
  if (current_->has_provider() && config.audience.empty()) log::warning("{}", missing_audience_warning);
  verifier_.tell(&Verifier::fetch);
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

void KeyRing::verify(std::string_view token, Duration leeway, net::Loop& caller, Callback<Verdict> done) {
  if (queued_weight_ + weight_of(token) > max_queued_weight)
    return caller.answer(std::move(done), fail_with(too_many_checks));
  queued_weight_ += weight_of(token);
  verifier_.ask(caller, std::move(done), &Verifier::verify, std::string{token}, leeway);
}

void KeyRing::Verifier::enqueue(Check check) {
  if (queue_.empty()) loop_.post([this] { run_next(); });
  queue_.push_back(std::move(check));
}

// Each check posts the next, so that the loop's other work gets its turns during a storm of sign-ins.
void KeyRing::Verifier::run_next() {
  Check check = std::move(queue_.front());
  queue_.pop_front();
  if (!queue_.empty()) loop_.post([this] { run_next(); });
  if (auto verdict = judge(check)) {
    ring_.queued_weight_ -= weight_of(check.token);
    return check.done(std::move(*verdict));
  }
  check.has_waited = true;
  awaiting_weight_ += weight_of(check.token);
  awaiting_keys_.push_back(std::move(check));
}

// Nothing if the check must wait for the fetch that is under way.
std::optional<Verdict> KeyRing::Verifier::judge(const Check& check) {
  const auto token = Jwt::parse(check.token);
  if (!token) return fail_with(token.error());
  const KeySetPtr keys = ring_.current();
  signature_checks_total.add();
  if (auto verdict = keys->verify_with_keys(*token, check.leeway)) return verdict;
  if (check.has_waited) return without_key(*token, true);

  const bool has_url = !keys->config.jwks_url.empty();
  if (has_url && fetching_.is_idle() && loop_.now() >= next_fetch_on_demand_) {
    next_fetch_on_demand_ = loop_.now() + keys->config.jwks_cooldown;
    fetch();
  }
  if (fetching_.is_idle()) return without_key(*token, !has_url);
  if (awaiting_weight_ > max_queued_weight / 2) return fail_with(too_many_checks);
  return std::nullopt;
}

// The verdict on a token whose key is unknown. A client discards a token that is called invalid, so that is
// not said if the last fetch failed, or if the token's iat shows that it may be newer than the fetched keys.
Verdict KeyRing::Verifier::without_key(const Jwt& token, bool is_just_fetched) const {
  using enum TokenError::Kind;
  if (!last_failure_.empty())
    return refuse_token(unverifiable, "its key is unknown, and auth.jwks_url cannot be read");
  if (!is_just_fetched &&
      read_time(token.claims()["iat"]) >= std::chrono::floor<std::chrono::seconds>(fetch_began_))
    return refuse_token(unverifiable, "its key is unknown, and auth.jwks_url was read a moment ago");
  return refuse_token(invalid, "none of the keys in auth.jwks_url or auth.key_file signed it");
}

// If a reload changes the URL during a fetch, the new one is fetched before any waiting check goes on.
Async<> KeyRing::Verifier::fetch_keys() {
  std::string url = ring_.current()->config.jwks_url;
  while (!url.empty()) {
    if (!client_) client_.emplace(loop_);
    fetch_began_ = wall_now();
    key_fetches_total.add();
    Pending<Result<net::HttpAnswer>> pending;
    client_->send(key_set_call(url), pending.callback());
    const Result<net::HttpAnswer> answer = co_await pending;
    const Result<void> adopted = ring_.adopt(url, answer);
    if (const std::string fetched = std::exchange(url, ring_.current()->config.jwks_url); fetched != url)
      continue;
    report(adopted);
    break;
  }
  if (url.empty()) last_failure_.clear();
  awaiting_weight_ = 0;
  for (Check& check : std::exchange(awaiting_keys_, {})) enqueue(std::move(check));
}

// Logs what came of a fetch, and sets the time of the next.
void KeyRing::Verifier::report(const Result<void>& adopted) {
  const KeySetPtr keys = ring_.current();
  if (adopted) {
    if (!std::exchange(last_failure_, {}).empty()) log::info("auth.jwks_url can be read again");
  } else {
    key_fetch_failures_total.add();
    if (std::exchange(last_failure_, adopted.error()) != adopted.error())
      log::error("auth.jwks_url cannot be read{}: {}", keys->fetched.empty() ? "" : ", so its last keys stay",
                 adopted.error());
  }
  const config::AuthConfig& config = keys->config;
  refresh_timer_.start(adopted ? config.jwks_refresh : std::min(config.jwks_cooldown, config.jwks_refresh));
}

Result<void> KeyRing::adopt(const std::string& url, const Result<net::HttpAnswer>& answer) {
  auto fetched = read_fetched_keys(answer);
  if (!fetched) return fail(fetched.error());
  const std::lock_guard lock{mutex_};
  // A new version would empty the workers' caches.
  if (answer->body == adopted_text_ && !current_->fetched.empty()) return {};
  if (url != current_->config.jwks_url) return {};
  adopted_text_ = answer->body;
  current_ =
      std::make_shared<const KeySet>(KeySet{current_->config, current_->from_file, std::move(*fetched)});
  ++version_;
  return {};
}

}  // namespace fanlight::identity
