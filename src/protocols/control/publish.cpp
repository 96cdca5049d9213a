#include "protocols/control/publish.h"

#include <algorithm>

#include "base/crypto.h"
#include "channels/retention/retention.h"
#include "protocols/control/guard.h"
#include "protocols/control/publish_body.h"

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

PublishEndpoint::PublishEndpoint(const Services& services, cluster::KeyLedger& keys)
    : services_{services}, keys_{keys}, retry_timer_{services.loop(), [this] {
                                                       for (KeyedCall& call : std::exchange(waiting_, {}))
                                                         claim(std::move(call));
                                                     }} {}

void PublishEndpoint::serve(const net::HttpRequest& request, const net::HttpReply& reply) {
  const auto key = request.header("Idempotency-Key");
  if (key && (key->empty() || key->size() > max_publish_key_size))
    return refuse_call(request.path, reply,
                       net::HttpResponse::text(400, "Idempotency-Key must have 1 to 255 bytes"));
  if (!request.query.empty())
    return refuse_call(request.path, reply, net::HttpResponse::text(400, "this call takes no query string"));
  auto messages = read_publish_call(request.body, services_.config.hub.max_message_size);
  if (!messages) return refuse_call(request.path, reply, std::move(messages.error()));

  const bool is_journaled = key && std::ranges::any_of(*messages, [this](const channels::Message& message) {
                              return channels::is_retained(services_.config, message.channel);
                            });
  auto publication = std::make_shared<Publication>(std::move(*messages));
  if (key) {
    KeyedCall call{short_digest(*key),
                   short_digest(request.body),
                   std::move(publication),
                   reply,
                   monotonic_now() + longest_wait_for_key,
                   is_journaled};
    return is_journaled ? claim_after_journal(std::move(call)) : claim(std::move(call));
  }
  Publication::send(services_.hub, publication, [this, reply](const Publication& sent) {
    reply.send(sent.response(services_.config.hub));
  });
}

void PublishEndpoint::claim_after_journal(KeyedCall call) {
  journal_.catch_up([this, call = std::move(call)](bool has_caught_up) mutable {
    if (has_caught_up) return claim(std::move(call));
    refuse_call("/api/publish", call.reply,
                net::HttpResponse::text(
                    503, "the channels' store is unavailable, so nothing was published; repeat the call"));
  });
}

void PublishEndpoint::claim(KeyedCall call) {
  const std::string key = call.key;
  std::string work = call.body_digest;
  keys_.claim(key, std::move(work), services_.loop(),
              [this, call = std::move(call)](const cluster::KeyLedger::Decision& decision) mutable {
                on_decided(std::move(call), decision);
              });
}

void PublishEndpoint::on_decided(KeyedCall call, const cluster::KeyLedger::Decision& decision) {
  const auto refuse = [&call](int status, std::string_view cause) {
    refuse_call("/api/publish", call.reply, net::HttpResponse::text(status, cause));
  };
  switch (decision.ruling) {
    using enum cluster::KeyLedger::Ruling;
    case granted:
      call.publication->restore(decision.outcome);
      return publish_under_key(call);
    case done:
      call.publication->restore(decision.outcome);
      return call.reply.send(replay_of(*call.publication, services_.config.hub));
    case busy:
      if (monotonic_now() >= call.deadline)
        return refuse(503, "another call with this Idempotency-Key is still running; repeat this one");
      if (waiting_.empty()) retry_timer_.start(key_retry_interval);
      return waiting_.push_back(std::move(call));
    case misused:
      return refuse(422, "this Idempotency-Key was used with another body");
    case unreachable:
      return refuse(503, "a node of the cluster did not answer, so nothing was published; repeat the call");
    case orphaned:
      return refuse(409,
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
