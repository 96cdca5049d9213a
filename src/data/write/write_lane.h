#pragma once

#include <memory>
#include <vector>

#include "data/read/read_executor.h"
#include "data/write/write_transaction.h"

namespace fanlight::data {

// Runs clients' writes on the data thread, using ReadExecutor's sessions. A write is retried only if it is
// known to have been rolled back.
class WriteLane : Pinned {
 public:
  struct Job {
    identity::IdentityPtr identity;
    WriteRequest request;
    Callback<WriteResult> done;
    int retries_left = 5;
    WriteTransaction::Manner manner = WriteTransaction::Manner::one_statement;
    std::optional<WriteTransaction> transaction;
  };
  using JobPtr = std::unique_ptr<Job>;

  struct Callbacks {
    absl::AnyInvocable<bool()> asks_for_tables;
    // Gets the written tables after a write commits, if asks_for_tables() was true for that write.
    Callback<const std::vector<postgres::Oid>&> on_written;
  };

  WriteLane(net::Loop& loop, const config::DatabaseConfig& config, SchemaWatch& schemas,
            ReadExecutor& executor, Callbacks callbacks);

  void serve(JobPtr job);

 private:
  void recover(JobPtr job, WriteFailure failure);
  void tell_missing_from_protected(JobPtr job, WriteFailure failure);
  void prune_keys();

  const config::DatabaseConfig& config_;
  SchemaWatch& schemas_;
  ReadExecutor& executor_;
  Callbacks callbacks_;
  size_t bytes_waiting_ = 0;
  net::Timer pruning_;
};

}  // namespace fanlight::data
