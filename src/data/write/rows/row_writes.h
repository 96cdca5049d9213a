#pragma once

#include <optional>
#include <vector>

#include "data/query/page.h"
#include "data/write/write_work.h"

namespace fanlight::data {

// One Write within a transaction: adds its statements to batches, and judges their results.
class RowWrites {
 public:
  // The request and the identity must outlive this.
  RowWrites(Write write, const WriteRequest& request, const identity::SqlIdentity& identity,
            WriteManner::Bulk manner);

  // Whether it is a single statement that either writes exactly one row or has no effect at all.
  [[nodiscard]] bool is_all_or_nothing() const;

  // Whether it inserts rows that it must show, and that an AFTER trigger may be needed to make visible. If
  // so, draw_keys() may come before add_writes().
  [[nodiscard]] bool may_be_revealed_by_trigger() const;
  Async<Result<void, WriteFailure>> draw_keys(WriteTransaction& transaction);

  // If the result has an error, take_writes() gives a failure only if this write is to blame.
  void add_writes(postgres::Batch& batch);
  [[nodiscard]] std::optional<WriteFailure> take_writes(const postgres::BatchResult& result);

  // Whether the written rows must be read again, in a later batch, before they are shown.
  [[nodiscard]] bool rereads_rows() const;
  void add_rereads(postgres::Batch& batch);
  [[nodiscard]] std::optional<WriteFailure> take_rereads(const postgres::BatchResult& result);

  [[nodiscard]] const Write& write() const { return write_; }
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }  // in the order of the request

 private:
  // The statements that count deleted rows before and after one way of deleting them.
  struct Tallies {
    postgres::StatementHandle before, after;
  };

  // A joint delete, and the same deletes tried one by one ahead of it.
  struct JointDelete {
    postgres::StatementRange tries;
    Tallies in_order;
    postgres::StatementHandle statement;
    Tallies together;
  };

  [[nodiscard]] bool gives_rows() const;
  [[nodiscard]] postgres::Statement planned(postgres::Statement statement) const;
  [[nodiscard]] JointDelete add_joint_delete(postgres::Batch& batch) const;
  [[nodiscard]] std::optional<WriteFailure> explain(const postgres::BatchResult& result) const;
  [[nodiscard]] std::optional<WriteFailure> check_writes(const postgres::BatchResult& result) const;
  [[nodiscard]] std::optional<WriteFailure> check_joint_delete(const JointDelete& joint,
                                                               const postgres::BatchResult& result) const;
  [[nodiscard]] std::optional<WriteFailure> check_precondition(const postgres::Rows& rows) const;
  [[nodiscard]] std::vector<Row> returned_rows(postgres::RangeRows written) const;

  Write write_;
  const WriteRequest& request_;
  const identity::SqlIdentity& identity_;
  WriteManner::Bulk manner_;
  postgres::StatementHandle precondition_;  // yields the parent, or the row whose ETag must match
  postgres::StatementRange writes_;         // empty for a joint delete
  JointDelete joint_delete_;
  postgres::StatementRange rereads_;
  std::vector<Row> rows_;
};

}  // namespace fanlight::data
