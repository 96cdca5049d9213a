#pragma once

#include <optional>
#include <vector>

#include "base/pinned.h"
#include "data/query/page.h"
#include "data/write/idempotency.h"
#include "data/write/write_failure.h"

namespace fanlight::data {

// The one kind of transaction in which rows are written for clients. It does no I/O: it takes each batch's
// result and returns the next batch.
//
// Most single writes are one batch, COMMIT included. If the result must be checked first (an ETag, a parent,
// many rows), the commit or rollback is a second batch. Claiming an Idempotency-Key adds a batch before the
// write. Rereading rows that triggers may have changed adds one between the write and the commit.
class WriteTransaction : Pinned {
 public:
  // How the rows of a bulk write are given to the database.
  enum class Manner : char {
    one_statement,  // if the rows fit one statement; otherwise row by row
    row_by_row,
    deletes_together,  // see joint_delete_statement()
  };

  struct Options {
    Duration timeout;            // for each statement
    std::string_view time_zone;  // database.time_zone
    bool finds_written_tables = false;
    Manner manner = Manner::one_statement;
  };
  using Outcome = Result<WriteAnswer, WriteFailure>;

  // The identity and the request must outlive the transaction.
  WriteTransaction(Write write, const identity::SqlIdentity& identity, const WriteRequest& request,
                   Options options);

  [[nodiscard]] postgres::Batch first_batch();

  // Call this after each batch that succeeded. Returns an empty batch once the transaction has ended.
  [[nodiscard]] postgres::Batch next_batch(const postgres::BatchResult& result);

  // Gives the outcome, from the last batch's result. A failure's error does not yet name the bulk item;
  // about_item() adds that.
  [[nodiscard]] Outcome conclude(const postgres::BatchResult& result);

  [[nodiscard]] const Write& write() const { return write_; }

  // After conclude(): the tables that were, or may have been, changed. Empty unless
  // Options::finds_written_tables is set.
  [[nodiscard]] const std::vector<postgres::Oid>& written_tables() const { return written_tables_; }

 private:
  enum class Stage : char { claiming, writing, rereading, committing, rolling_back };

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

  [[nodiscard]] postgres::Batch writing_batch(postgres::Batch batch);
  [[nodiscard]] postgres::Statement opening_statement() const;
  void add_writes(postgres::Batch& batch, bool returns_rows);
  void add_joint_delete(postgres::Batch& batch);
  [[nodiscard]] postgres::Batch rereading_batch();
  [[nodiscard]] postgres::Batch committing_batch();
  [[nodiscard]] postgres::Batch roll_back(Outcome outcome);
  [[nodiscard]] postgres::Statement closing_check() const;
  [[nodiscard]] bool is_leaky() const;
  [[nodiscard]] bool rereads_rows() const;

  [[nodiscard]] std::optional<WriteFailure> take_written_rows(const postgres::BatchResult& result);
  void take_reread_rows(const postgres::BatchResult& result);
  [[nodiscard]] Outcome make_answer() const;
  [[nodiscard]] std::optional<WriteFailure> check_counts(const postgres::BatchResult& result) const;
  [[nodiscard]] std::optional<WriteFailure> check_joint_delete(const postgres::BatchResult& result) const;
  [[nodiscard]] std::vector<Row> returned_rows(const postgres::BatchResult& result) const;
  [[nodiscard]] std::optional<WriteFailure> check_precondition(const postgres::Rows& rows) const;
  [[nodiscard]] WriteFailure explain(const postgres::BatchResult& result) const;

  Write write_;
  const identity::SqlIdentity& identity_;
  const WriteRequest& request_;
  Options options_;
  std::optional<IdempotencyKey> key_;
  bool commits_at_once_;

  Stage stage_ = Stage::claiming;
  // Handles of statements in the writing batch.
  postgres::StatementHandle opening_;
  postgres::StatementHandle precondition_;  // yields the parent, or the row whose ETag must match
  postgres::StatementRange writes_;         // empty for a joint delete
  JointDelete joint_delete_;
  postgres::StatementHandle guard_;  // reused for the rereading batch's guard
  postgres::StatementHandle tables_;
  // Handles of statements in the rereading batch.
  postgres::StatementRange rereads_;

  std::vector<Row> rows_;  // in the order of the request
  Outcome outcome_;
  std::vector<postgres::Oid> written_tables_;
};

}  // namespace fanlight::data
