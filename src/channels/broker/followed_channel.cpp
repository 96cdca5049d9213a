#include "channels/broker/followed_channel.h"

#include <algorithm>

namespace fanlight::channels {

void FollowedChannel::admit(StoreBroker& worker, Joined joined, HubCallback<Joined> done) {
  note_newest(joined.position);
  admissions_.push_back({&worker, std::move(joined), std::move(done)});
  admit_due();
}

void FollowedChannel::admit_due() {
  auto next = admissions_.begin();
  for (; next != admissions_.end() && next->joined.position.seq == position_.seq; ++next) {
    ++members_;
    ++members_by_worker_[next->worker];
    next->worker->send_answer(std::move(next->done), std::move(next->joined));
  }
  admissions_.erase(admissions_.begin(), next);
}

void FollowedChannel::refuse_admissions() {
  for (Admission& admission : std::exchange(admissions_, {}))
    admission.worker->send_answer(std::move(admission.done), fail_with(HubError::unavailable));
}

void FollowedChannel::dismiss(StoreBroker& worker) {
  --members_;
  if (--members_by_worker_.at(&worker) == 0) members_by_worker_.erase(&worker);
}

void FollowedChannel::note_newest(Position newest) {
  if (is_unused() || newest.epoch != position_.epoch || newest.seq < position_.seq) skip_to(newest);
  heard_ = std::max(heard_, newest.seq);
}

void FollowedChannel::note_news(Position newest) {
  if (newest.epoch != position_.epoch) return mark_possibly_behind();
  heard_ = std::max(heard_, newest.seq);
}

void FollowedChannel::skip_to(Position position) {
  position_ = position;
  for (const auto& [worker, count] : members_by_worker_) worker->send_break(id_);
  refuse_admissions();
}

void FollowedChannel::offer(const MessagePtr& message) {
  if (message->position.seq != position_.seq + 1 || message->position.epoch != position_.epoch) return;
  ++position_.seq;
  for (const auto& [worker, count] : members_by_worker_) worker->send_message(message);
  admit_due();
}

// Members are owed every message, even one that is too old for a replay by now, so there are no bounds.
PageQuery FollowedChannel::ask_for_missing(size_t max_count) {
  may_be_behind_ = false;
  const std::uint64_t missing = std::max(std::exchange(heard_, 0), position_.seq) - position_.seq;
  return {.channel = id_, .after = position_.seq, .max_count = std::min<std::uint64_t>(missing, max_count)};
}

void FollowedChannel::take_missing(const PageQuery& query, const StoredPage& page) {
  note_newest(page.newest);
  for (const auto& message : page.messages) offer(message);
  const bool is_next_gone =
      query.max_count > 0 && position_.seq == query.after && page.newest.seq > query.after;
  if (is_next_gone) skip_to(page.newest);
}

}  // namespace fanlight::channels
