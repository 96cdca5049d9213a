#include "protocols/control/publish.h"

#include <algorithm>

#include "base/crypto.h"
#include "channels/retention/retention.h"
#include "protocols/control/publish_body.h"
#include "protocols/control/refused_publish.h"

namespace fanlight::protocols {
namespace {

constexpr size_t max_publish_key_size = 255;
constexpr auto key_retry_interval = 25ms;
constexpr auto longest_wait_for_key = 10s;

std::string short_digest(std::string_view bytes) { return to_base64url(sha256(bytes).substr(0, 16)); }

// The answer to a repeated call. An incomplete publication gets a 409, because a 503 would ask for the call
// to be repeated again.
net::HttpResponse replay_of(const Publication& publication, const config::HubConfig& config) {
  net::HttpResponse response = publication.response(config);
  if (!publication.is_complete()) response.status = 409;
  return std::move(response).with("Idempotent-Replayed", "true");
}

}  // namespace

void PublishEndpoint::serve(const net::HttpRequest& request, const net::HttpReply& reply) {
  const auto refuse = [&](const Denial& denial) {
    refuse_publish(request.path, channels_named_in(request.body), reply, denial);
  };
  const auto key = request.header("Idempotency-Key");
  if (key && (key->empty() || key->size() > max_publish_key_size))
    return refuse({400, "Idempotency-Key must have 1 to 255 bytes"});
  if (!request.query.empty()) return refuse({400, "this call takes no query string"});
  auto messages =
      read_publish_call(request.body, services_.config.hub.max_message_size, services_.loop().now());
  if (!messages) return refuse(messages.error());

  const bool is_journaled = key && std::ranges::any_of(*messages, [this](const channels::Message& message) {
                              return channels::policy_of(services_.config, message.channel).is_retained;
                            });
  auto publication = std::make_shared<Publication>(std::move(*messages));
  if (key) {
    return keyed_calls_.spawn(serve_once(
        {short_digest(*key), short_digest(request.body), std::move(publication), reply, is_journaled}));
  }
  Publication::send(services_.hub, publication, [this, reply](const Publication& sent) {
    reply.send(sent.response(services_.config.hub));
  });
}

void PublishEndpoint::KeyedCall::refuse(int status, const char* cause) const {
  refuse_publish("/api/publish", publication->channel_names(), reply, {status, cause});
}

// While another call holds the key, asks again until the deadline.
Async<cluster::KeyLedger::Decision> PublishEndpoint::claim_key(const KeyedCall& call, Instant deadline) {
  net::Loop& loop = services_.loop();
  while (true) {
    Pending<cluster::KeyLedger::Decision> claimed;
    keys_.claim(call.key, call.body_digest, loop, claimed.callback());
    cluster::KeyLedger::Decision decision = co_await claimed;
    if (decision.ruling != cluster::KeyLedger::Ruling::busy || loop.now() >= deadline) co_return decision;
    co_await loop.sleep(key_retry_interval);
  }
}

Async<> PublishEndpoint::serve_once(KeyedCall call) {
  const Instant deadline = services_.loop().now() + longest_wait_for_key;
  if (call.is_journaled) {
    Pending<bool> reading;
    journal_.catch_up(reading.callback());
    const bool has_caught_up = co_await reading;
    if (!has_caught_up)
      co_return call.refuse(503,
                            "the channels' store is unavailable, so nothing was published; repeat the call");
  }
  const cluster::KeyLedger::Decision decision = co_await claim_key(call, deadline);
  switch (decision.ruling) {
    using enum cluster::KeyLedger::Ruling;
    case granted:
      call.publication->restore(decision.outcome);
      co_return publish_under_key(call);
    case done:
      call.publication->restore(decision.outcome);
      co_return call.reply.send(replay_of(*call.publication, services_.config.hub));
    case busy:
      co_return call.refuse(503, "another call with this Idempotency-Key is still running; repeat this one");
    case misused:
      co_return call.refuse(422, "this Idempotency-Key was used with another body");
    case unreachable:
      co_return call.refuse(
          503, "a node of the cluster did not answer, so nothing was published; repeat the call");
    case orphaned:
      co_return call.refuse(
          409,
          "a node failed while it served this Idempotency-Key, and may have published; look at the "
          "history, or use a new key");
  }
}

void PublishEndpoint::publish_under_key(const KeyedCall& call) {
  if (call.is_journaled) journal_.append(keys_.claim_entry(call.key), [] {});
  auto on_sent = [this, key = call.key, reply = call.reply,
                  is_journaled = call.is_journaled](const Publication& sent) {
    std::string entry = keys_.settle(key, sent.outcome(), sent.is_settled());
    auto answer = [reply, response = sent.response(services_.config.hub)]() mutable {
      reply.send(std::move(response));
    };
    is_journaled ? journal_.append(std::move(entry), std::move(answer)) : answer();
  };
  Publication::send(services_.hub, call.publication, std::move(on_sent));
}

}  // namespace fanlight::protocols
