#include "protocols/control/key_journal.h"

#include "channels/retention/retention.h"

namespace fanlight::protocols {

void KeyJournal::catch_up(Callback<bool> done) {
  waiting_.push_back(std::move(done));
  if (reading_.is_idle()) reading_.spawn(serve_waiting());
}

void KeyJournal::append(std::string entry, Task done) {
  hub_.publish({.channel = channels::key_journal_channel(), .data = std::move(entry)},
               [done = std::move(done)](
                   const Result<channels::Receipt, channels::HubError>& /*receipt*/) mutable { done(); });
}

Async<> KeyJournal::serve_waiting() {
  while (!waiting_.empty()) {
    std::vector<Callback<bool>> served = std::exchange(waiting_, {});
    const bool has_caught_up = co_await read_new_entries();
    for (Callback<bool>& done : served) done(has_caught_up);
  }
}

Async<bool> KeyJournal::read_new_entries() {
  while (true) {
    Pending<Result<channels::HistoryPage, channels::HubError>> reading;
    hub_.history(channels::key_journal_channel(), ledger_.last_recalled(), SIZE_MAX, reading.callback());
    const auto page = co_await reading;
    if (!page) co_return false;
    for (const channels::MessagePtr& entry : page->messages)
      ledger_.recall(entry->position.seq, Json::trusted(entry->data));
    if (page->messages.empty() || page->messages.back()->position.seq >= page->newest.seq) co_return true;
  }
}

}  // namespace fanlight::protocols
