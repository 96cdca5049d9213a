#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>

#include "base/fairness/fair_share.h"
#include "base/time.h"

namespace fanlight::webhooks {

// What an event is about, such as one user's membership of one channel. One subject's events stay in order.
enum class Subject : std::uint64_t { everything = 0 };

// The events that wait for one receiver. They leave oldest first, except that those of a subject that is
// held stay behind. It does no locking.
class Backlog : Pinned {
 public:
  struct Event {
    std::string json;
    Subject subject = Subject::everything;
    Instant since;
    WallTime time;
  };

  explicit Backlog(size_t max_bytes) : bytes_{max_bytes} {}

  // When the backlog is full, the oldest events of whoever has most in it are dropped. Returns how many.
  [[nodiscard]] size_t add(Event event, Owner owner);

  // The oldest event whose subject is not held, or null. pop() removes it.
  [[nodiscard]] const Event* next() const;
  void pop();

  void hold(Subject subject);
  void release(Subject subject);

  [[nodiscard]] size_t size() const { return entries_.size(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    Event event;
    std::uint64_t number = 0;
    FairShare<Entry>::Claim bytes{this};
  };

  [[nodiscard]] const Entry* first_of(Subject subject) const;
  void offer_first_of(Subject subject);
  void remove(std::uint64_t number, Subject subject);

  FairShare<Entry> bytes_;
  std::map<std::pair<Subject, std::uint64_t>, Entry> entries_;
  absl::btree_set<std::pair<std::uint64_t, Subject>> ready_;  // the first entry of each subject not held
  absl::flat_hash_set<Subject> held_;
  std::uint64_t last_number_ = 0;
};

}  // namespace fanlight::webhooks
