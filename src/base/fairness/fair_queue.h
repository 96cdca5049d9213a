#pragma once

#include <absl/container/node_hash_map.h>

#include <deque>
#include <list>
#include <utility>

#include "base/fairness/owner.h"

namespace fanlight {

// A queue in which owners take turns, so that nobody waits behind another's backlog. One owner's items keep
// their order.
template <class Item>
class FairQueue {
 public:
  void push(Owner owner, Item item) {
    const auto [line, is_new] = lines_.try_emplace(owner);
    line->second.push_back(std::move(item));
    if (is_new) turns_.push_back(&*line);
  }

  [[nodiscard]] bool is_empty() const { return turns_.empty(); }

  // These are for a queue that is not empty.
  [[nodiscard]] const Item& front() const { return turns_.front()->second.front(); }

  Item pop() {
    auto* line = turns_.front();
    turns_.pop_front();
    Item item = std::move(line->second.front());
    line->second.pop_front();
    if (line->second.empty()) {
      lines_.erase(Owner{line->first});
    } else {
      turns_.push_back(line);
    }
    return item;
  }

 private:
  absl::node_hash_map<Owner, std::list<Item>> lines_;
  std::deque<std::pair<const Owner, std::list<Item>>*> turns_;
};

}  // namespace fanlight
