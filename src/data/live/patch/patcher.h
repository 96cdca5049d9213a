#pragma once

#include <deque>
#include <vector>

#include "data/live/patch/matcher.h"
#include "data/query/sql/sql.h"

namespace fanlight::data {

// The probe step of one round. Each principal is asked for the changed rows that it can see now and, where
// its total needs that, which others it could see before. PostgreSQL then sorts what enters a window, once
// for all who have the same rows. Whatever cannot be settled so is handed back, to be read.
class Patcher : Pinned {
 public:
  struct Context {
    absl::AnyInvocable<void(std::vector<Probe>, Task)> run_probes;  // as ProbeRunner::run does
    RowStore& store;
    const config::LiveConfig& config;
    CurrentSnapshot before;
    CurrentSnapshot after;
    Callback<LiveQuery&> on_total_reused;
    Callback<LiveQuery&, std::optional<std::uint64_t>> read;  // with its total, if that is settled
  };

  explicit Patcher(Context context) : context_{std::move(context)} {}

  // The query must have a window that is exact in the earlier snapshot.
  void add(AffectedQuery affected);

  void run(Task done);

 private:
  // What is the same for all who have one shape, one window and the same candidates.
  struct Plan {
    QueryPtr query;
    size_t window_size = 0;
    bool counts = false;
    Window kept;
    size_t leaving = 0;
    KeyList before;  // may have been in the result, outside the window
    KeyList after;   // may be in it now
    size_t members = 0;
    std::shared_ptr<const postgres::Statement> ask_before;
    std::shared_ptr<const postgres::Statement> ask_after;

    // With nobody to share an order with, one statement both probes and sorts.
    [[nodiscard]] bool sorts_at_once() const {
      return members == 1 && query->wants_rows && query->selection.includes.empty();
    }
  };

  struct Answer {
    LiveQueryPtr live;
    Plan* plan;
    int missing = 0;
    size_t left_unseen = 0;
    size_t entered = 0;
    std::vector<RowPtr> entering;
    std::optional<std::vector<std::string>> order;
  };

  // What is the same for all of a plan who gave the same answer.
  struct Outcome {
    const Answer* first = nullptr;
    std::vector<LiveQuery*> members;
    std::optional<std::uint64_t> total;
    Window kept;
    std::optional<std::vector<std::string>> order;
  };

  [[nodiscard]] static Plan make_plan(const LiveQuery& live, const std::vector<Candidate>& candidates,
                                      bool counts);
  static void write_statements(Plan& plan);
  void ask(Answer& answer);
  [[nodiscard]] bool take_entering(Answer& answer, const postgres::Rows& rows) const;
  void sort_entering(Task done);
  void ask_order(Outcome& outcome);
  void apply(const Outcome& outcome);

  Context context_;
  absl::node_hash_map<std::tuple<const Shape*, const Window*, bool, std::vector<Candidate>>, Plan> plans_;
  std::deque<Answer> answers_;
  absl::node_hash_map<
      std::tuple<const Plan*, std::vector<RowPtr>, std::optional<std::uint64_t>, WallTime::rep>, Outcome>
      outcomes_;
  std::vector<Probe> asked_;
};

}  // namespace fanlight::data
