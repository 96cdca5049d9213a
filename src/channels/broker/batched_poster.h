#pragma once

#include <utility>
#include <vector>

#include "net/loop.h"

namespace fanlight::channels {

// Posts tasks from one loop to another, in order. The tasks of one turn of the loop are posted together, so
// that the other thread is woken once for the batch. It belongs to the `from` loop.
class BatchedPoster : Pinned {
 public:
  BatchedPoster(net::Loop& from, net::Loop& to) : from_{from}, to_{to} {}

  void send(Task task) {
    if (tasks_.empty()) from_.at_turn_end([this] { leave(); });
    tasks_.push_back(std::move(task));
  }

 private:
  void leave() {
    to_.post([tasks = std::exchange(tasks_, {})]() mutable {
      for (Task& task : tasks) std::exchange(task, nullptr)();
    });
  }

  net::Loop& from_;
  net::Loop& to_;
  std::vector<Task> tasks_;
};

}  // namespace fanlight::channels
