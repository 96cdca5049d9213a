#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/monitoring/metrics.h"
#include "config/config.h"
#include "net/http/http_client.h"
#include "webhooks/backlog.h"

namespace fanlight::webhooks {

// The events of one request. A retry has the same batch.
struct WebhookBatch {
  std::string id;
  std::string events;       // a JSON array
  WallTime time;            // of the first event
  size_t dropped = 0;       // events that were lost since the last batch that the receiver took
  bool is_doubted = false;  // events may have been lost that nobody could count
};

struct WebhookRequest {
  std::string body;                  // sent as application/json
  std::vector<std::string> headers;  // each as "Name: value"
};

struct WebhookReceiver {
  std::string name;  // for the log and the metrics; a URL may hold a secret
  std::string url;
  size_t max_batch = 1;

  // Wraps and signs a batch, anew for each attempt, on the webhooks' thread.
  std::function<WebhookRequest(const WebhookBatch&)> seal;

  bool is_told_of_drops = false;  // if set, drops are reported even when no event is waiting
};

// Sends one receiver its events, oldest first, each until it gets a 2xx or is too old. A request that has
// failed is set aside and retried, and holds up only the later events of its own subjects. One first attempt
// and one retry may be in flight together, so if all events have one subject they go strictly in order.
class WebhookQueue : Pinned {
 public:
  WebhookQueue(net::Loop& loop, net::HttpClient& client, const config::WebhookDeliveryConfig& config,
               WebhookReceiver receiver);

  // From any thread; it never waits for the receiver. The event is one JSON value.
  void send(std::string event, Owner owner = Owner::backend, Subject subject = Subject::everything);

  // From any thread. A server has crashed, which counts as one dropped event, since nobody knows how many.
  void note_crash();

  // From any thread. A server may have crashed. The next batch says so, but none is sent for it.
  void note_doubt();

  // On the loop's thread. Tries what is left at once, and repeats nothing that fails.
  void finish(Task done);

  // Once the loop has stopped: counts and logs what is left. True if the receiver has missed something that
  // it should have been told of.
  [[nodiscard]] bool abandon();

 private:
  struct Delivery {
    WebhookBatch batch;
    std::vector<Subject> subjects;  // one for each event, or Subject::everything if it has none
    size_t event_count = 0;
    Instant deadline = never;
    Duration next_pause{};

    [[nodiscard]] size_t memory() const { return sizeof(Delivery) + batch.events.size(); }
  };

  void wake();
  void advance();
  void start_due_retry();
  void take_batch();
  void attempt(std::optional<Delivery>& in_flight);
  void on_reply(Delivery delivery, const Result<net::HttpAnswer>& reply);
  void on_failure(Delivery delivery);
  void release(const Delivery& delivery);
  [[nodiscard]] bool has_failures() const { return retry_.has_value() || !paused_.empty(); }
  void log_drops(std::string_view cause);

  net::Loop& loop_;
  net::HttpClient& client_;
  const config::WebhookDeliveryConfig config_;
  const WebhookReceiver receiver_;
  Counter delivered_;
  Counter failures_;
  Counter dropped_;

  std::mutex mutex_;  // guards the four members below
  Backlog backlog_{config_.max_queue};
  size_t untold_drops_ = 0;
  bool has_untold_doubt_ = false;
  bool is_awake_ = false;  // advance() is going to run, so a new event need not post it

  std::optional<Delivery> first_attempt_;
  std::optional<Delivery> retry_;
  std::multimap<Instant, Delivery> paused_;  // by the time of their next attempt
  size_t paused_memory_ = 0;
  size_t failures_in_a_row_ = 0;
  Instant last_retry_;
  std::string last_failure_;  // empty while the receiver takes everything
  size_t logged_drops_ = 0;
  bool is_finishing_ = false;
  Task when_finished_;
  net::Timer retry_timer_{loop_, [this] { advance(); }};
};

}  // namespace fanlight::webhooks
