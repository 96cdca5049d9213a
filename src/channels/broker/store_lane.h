#pragma once

#include <atomic>
#include <optional>

#include "base/fairness/fair_queue.h"
#include "base/fairness/fair_share.h"
#include "channels/broker/bytes_in_flight.h"
#include "channels/stores/channel_store.h"
#include "net/loop.h"

namespace fanlight::channels {

// Gathers appends and reads into batches, and gives the store one batch at a time, so that the answers come
// in the order in which things happened. Appends that arrive during a commit share the next commit, and
// owners take turns to fill it. After a
// failure the lane opens the store again, and it refuses work at once for as long as opening fails.
class StoreLane final : ChannelStore::Listener, Pinned {
 public:
  class Observer {
   public:
    virtual void on_news(const std::string& key, Position newest) = 0;

    // These messages may have been offered before, or be out of order.
    virtual void on_messages(const std::string& key, const std::vector<MessagePtr>& messages) = 0;

    // The store is open, and any channel may have moved on without news.
    virtual void on_news_lost() = 0;
    virtual void on_away() = 0;

   protected:
    ~Observer() = default;
  };

  StoreLane(net::Loop& loop, const config::Config& config, ChannelStore& store,
            const BytesInFlight& in_flight, Observer& observer);

  // One owner's appends are answered in order. The answer is the message, with its position set.
  void append(std::shared_ptr<Message> message, HubCallback<MessagePtr> done);

  // Answers with the error, in its turn among the owner's appends.
  void refuse(Owner owner, HubError error, HubCallback<MessagePtr> done);
  // The page is null if it could not be read.
  void read(PageQuery query, Owner owner, Callback<const PageQuery&, StoredPage*> done);

  void on_failure(const StoreFailure& failure) override;

  // From any thread.
  [[nodiscard]] bool is_open() const { return is_open_; }

 private:
  struct Append {
    std::shared_ptr<Message> message;  // null if only its turn to be refused is kept
    HubCallback<MessagePtr> done;
    HubError refusal = HubError::unavailable;
    FairShare<>::Claim bytes;
  };

  struct Read {
    PageQuery query;
    Owner owner;
    Callback<const PageQuery&, StoredPage*> done;
    bool has_failed = false;
  };

  void on_news(const std::string& key, Position newest) override { observer_.on_news(key, newest); }
  void on_arrival(ChannelArrival arrival) override;
  void pass_arrivals_on();
  void schedule();
  void advance();
  Async<> open();
  void gather_batch();
  void send_batch();
  void on_appended(const StoreResult<std::vector<Position>>& positions);
  void send_reads();
  void on_read(StoreResult<std::vector<StoredPage>> pages);
  void answer_batch(bool is_stored);
  void refuse(Append append, bool may_be_stored = false);
  void refuse_waiting();

  net::Loop& loop_;
  const config::Config& config_;
  ChannelStore& store_;
  const BytesInFlight& in_flight_;
  Observer& observer_;

  FairShare<> append_bytes_;
  FairQueue<Append> appends_;
  std::vector<Append> batched_;  // those whose messages are in `batch_`, and refusals between them
  AppendBatch batch_;
  std::optional<Instant> doubt_ends_;  // while the batch is being tried again
  bool may_be_stored_ = false;         // a failed attempt may have stored the batch
  FairQueue<Read> reads_;
  std::vector<Read> reading_;  // those of `queries_`
  std::vector<PageQuery> queries_;
  // Held back until the store's pending answer, which may be older, has come.
  std::vector<ChannelArrival> arrivals_;
  size_t arrival_bytes_ = 0;

  std::atomic<bool> is_open_ = false;
  bool is_away_ = false;  // the last attempt to open it failed
  bool is_busy_ = false;
  bool is_scheduled_ = false;
  bool has_just_appended_ = false;
  std::string logged_reason_;
  Duration open_pause_;
  net::Timer congestion_timer_{loop_, [this] { schedule(); }};
  Scope opening_;  // also busy during the pause after an attempt
};

}  // namespace fanlight::channels
