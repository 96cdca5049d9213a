#pragma once

#include <memory>
#include <vector>

#include "data/data_client.h"
#include "data/read/reader.h"
#include "data/schema/watch.h"
#include "drivers/postgres/pool.h"

namespace fanlight::data {

// Runs one-off reads, as opposed to live queries. Used only on the data thread.
class ReadExecutor : Pinned {
 public:
  struct Job {
    identity::IdentityPtr identity;
    QueryRequest request;
    Callback<PageResult> done;
    bool counts = true;
    int retries_left = 2;
    Instant began = monotonic_now();
  };

  ReadExecutor(net::Loop& loop, const config::DatabaseConfig& config, SchemaWatch& schemas);

  void use(SchemaPtr schema);
  void note_reachable(bool is_reachable);

  // Jobs wait until the first attempt to reach the database has ended.
  void serve(Job job);

  // WriteLane uses these to share the sessions, and to wait for the first attempt to reach the database.
  [[nodiscard]] postgres::Pool& pool() { return pool_; }
  [[nodiscard]] bool has_tried() const { return is_reachable_.has_value(); }
  void after_first_try(Task task) { early_.push_back(std::move(task)); }

  // Null while the database cannot be reached.
  [[nodiscard]] SchemaPtr schema() const { return is_reachable_ == true ? schema_ : nullptr; }

 private:
  struct Attempt;

  [[nodiscard]] postgres::Batch start(Attempt& attempt);
  void finish(Attempt& attempt, const postgres::BatchResult& result);
  void recover(Job job, const SchemaPtr& used, ReadFailure failure);

  net::Loop& loop_;
  const config::DatabaseConfig& config_;
  SchemaWatch& schemas_;
  postgres::Pool pool_;
  SchemaPtr schema_;
  std::optional<bool> is_reachable_;
  std::vector<Task> early_;
  size_t bytes_waiting_ = 0;
};

}  // namespace fanlight::data
