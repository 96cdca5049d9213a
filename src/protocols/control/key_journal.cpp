#include "protocols/control/key_journal.h"

#include "channels/retention/retention.h"

namespace fanlight::protocols {

void KeyJournal::catch_up(Callback<bool> done) {
  waiting_.push_back(std::move(done));
  if (served_.empty()) begin_reading();
}

void KeyJournal::append(std::string entry, Task done) {
  hub_.publish({.channel = {std::string{channels::key_journal_channel}}, .data = std::move(entry)},
               [done = std::move(done)](
                   const Result<channels::Receipt, channels::HubError>& /*receipt*/) mutable { done(); });
}

void KeyJournal::begin_reading() {
  served_ = std::exchange(waiting_, {});
  if (!served_.empty()) read_page();
}

void KeyJournal::read_page() {
  hub_.history({std::string{channels::key_journal_channel}}, ledger_.last_recalled(), SIZE_MAX,
               std::bind_front(&KeyJournal::take, this));
}

void KeyJournal::take(const Result<channels::HistoryPage, channels::HubError>& page) {
  if (page && !page->messages.empty()) {
    for (const channels::MessagePtr& entry : page->messages)
      ledger_.recall(entry->position.seq, Json::trusted(entry->data));
    if (page->messages.back()->position.seq < page->newest.seq) return read_page();
  }
  for (Callback<bool>& done : served_) done(page.has_value());
  begin_reading();
}

}  // namespace fanlight::protocols
