#include "data/write/rows/row_work.h"

#include <algorithm>
#include <deque>

#include <absl/hash/hash.h>
#include <fmt/format.h>

#include "base/json/json_writer.h"
#include "data/query/parse/parsing.h"
#include "data/read/reader.h"
#include "data/write/rows/batch_operations.h"
#include "data/write/rows/row_writes.h"
#include "data/write/write_transaction.h"

namespace fanlight::data::parsing {
namespace {

// A few bytes of references could otherwise stand for gigabytes.
constexpr size_t max_referred_bytes = 16 * megabyte;

// A list of writes, which has one item unless it is a batch. They go to the database together, except that
// one which refers to an earlier one's row must wait for that row.
class RowWork final : public WriteWork {
 public:
  RowWork(const SchemaPtr& of, const WriteRequest& request, const identity::SqlIdentity& identity)
      : request_{request}, identity_{identity} {
    schema = of;
    if (is_batch()) {
      for (BatchOperation& operation :
           parse_batch(schema->collections_for(identity.role), Json::trusted(request.json)))
        add_operation(std::move(operation));
    } else {
      items_.emplace_back().write = parse_checked(request);
    }
    // Writes that name the same row wait for the same lock. Of new rows, only their author is known.
    const Write* first = items_.empty() ? nullptr : &*items_.front().write;
    const bool names_row = first != nullptr && !first->rows.empty() && first->rows.front().row;
    lock_key = absl::HashOf(first != nullptr ? first->collection().source->table.oid : 0, names_row,
                            names_row ? first->rows.front().id : identity.uid);
  }

  Async<WriteOutcome> run(WriteTransaction& transaction, WriteManner manner) override {
    for (Item& item : items_) {
      const auto is_unsent = [this](const Reference& each) { return each.operation >= sent_; };
      Step step;
      if (std::ranges::any_of(item.operation.references, is_unsent)) step = co_await send(transaction, false);
      if (step) step = start(item, manner.bulk);
      if (step && may_change_unread_row(item)) step = co_await send(transaction, false);
      if (step && manner.draws_keys && item.writes->may_be_revealed_by_trigger()) {
        if (sent_ < added_) step = co_await send(transaction, false);
        if (!step) co_return fail_with(std::move(step.error()));
        step = co_await item.writes->draw_keys(transaction);
        if (!step) co_return fail_with(blame(added_, std::move(step.error())));
      }
      if (!step) co_return fail_with(std::move(step.error()));
      item.writes->add_writes(transaction.batch());
      ++added_;
    }
    Step step = co_await send(transaction, true);
    if (!step) co_return fail_with(std::move(step.error()));
    co_return is_batch() ? batch_answer() : answer();
  }

  [[nodiscard]] WriteFailure describe(const postgres::DatabaseError& error) const override {
    return is_batch() ? describe_write_failure(error)
                      : describe_write_failure(items_.front().writes->write(), std::nullopt, error);
  }

 private:
  using Step = Result<void, WriteFailure>;

  struct Item {
    BatchOperation operation;
    WriteRequest request;        // of a batch's operation
    std::optional<Write> write;  // once its references are resolved, and until it is started
    std::optional<RowWrites> writes;
  };

  [[nodiscard]] bool is_batch() const { return request_.kind == WriteRequest::Kind::batch; }

  void add_operation(BatchOperation operation) {
    Item& item = items_.emplace_back(Item{std::move(operation)});
    try {
      item.operation.references.empty() ? resolve(item) : admit(*item.operation.collection->source);
    } catch (Refusal& refusal) {
      throw Refusal{about_item(request_, items_.size() - 1, std::move(refusal.error))};
    }
  }

  void resolve(Item& item) {
    item.request = resolve_operation(item.operation, [this](const Reference& reference) {
      const Json value =
          Json::trusted(items_[reference.operation].writes->rows().front().json)[reference.field];
      referred_bytes_ += value.raw().size();
      if (referred_bytes_ > max_referred_bytes)
        refuse("BATCH_TOO_LARGE",
               fmt::format("a batch's references may stand for {} bytes", max_referred_bytes));
      return value.raw();
    });
    // With return=minimal, a new row is read only if its id cannot be known otherwise.
    item.request.wants_rows = request_.wants_rows || item.operation.is_referred_to ||
                              item.operation.upserts || !id_in(*item.operation.collection, item.request.json);
    item.write = parse_checked(item.request);
  }

  Write parse_checked(const WriteRequest& request) {
    auto write = parse_write(schema, request, identity_.role);
    if (!write) throw Refusal{std::move(write.error())};
    if (auto open = check_open_to(*write->target, identity_); !open) throw Refusal{std::move(open.error())};
    admit(*write->collection().source);
    read.insert(read.end(), write->target->other_sources.begin(), write->target->other_sources.end());
    items += write->rows.size();
    return std::move(*write);
  }

  void admit(const Source& source) {
    if (std::ranges::count(written, &source) > 0) return;
    require_open(source, identity_.role);
    // No policy limits a write to an open collection, and the login's privileges, often an owner's, were not
    // granted with users in mind.
    if (source.guard.empty() && identity_.role == "none") {
      refuse("FORBIDDEN",
             "an open collection is read-only unless database.role names a role with the grant to write",
             Fault::forbidden);
    }
    written.push_back(&source);
  }

  Step start(Item& item, WriteManner::Bulk manner) {
    try {
      if (!item.write) resolve(item);
    } catch (Refusal& refusal) {
      return fail_with(blame(added_, {std::move(refusal.error)}));
    }
    item.writes.emplace(std::move(*item.write), is_batch() ? item.request : request_, identity_, manner);
    return {};
  }

  // Whether the item may write a row that an earlier one has yet to read again.
  [[nodiscard]] bool may_change_unread_row(const Item& item) const {
    const Write& later = item.writes->write();
    if (later.kind == WriteRequest::Kind::create && later.conflict_fields.empty()) return false;
    for (size_t index = sent_; index < added_; ++index) {
      const RowWrites& writes = *items_[index].writes;
      if (!writes.rereads_rows() || &writes.write().collection() != &later.collection()) continue;
      const std::string& id = writes.write().rows.front().id;
      if (id.empty() || later.rows.front().id.empty() || id == later.rows.front().id) return true;
    }
    return false;
  }

  // Sends the writes that have been added, and reads their rows.
  Async<Step> send(WriteTransaction& transaction, bool is_last) {
    using enum WriteTransaction::Then;
    const size_t first = std::exchange(sent_, added_);
    const bool is_atomic = is_last && items_.size() == 1 && items_.front().writes->is_all_or_nothing();
    std::vector<size_t> rereaders;
    for (size_t index = first; index < sent_ && !is_atomic; ++index) {
      if (items_[index].writes->rereads_rows()) rereaders.push_back(index);
    }
    const auto after_writes = !is_last ? write : is_atomic ? commit : rereaders.empty() ? check : reread;
    auto result = co_await transaction.send(after_writes);
    if (!result) co_return fail_with(std::move(result.error()));
    for (size_t index = first; index < sent_; ++index) {
      if (auto failure = items_[index].writes->take_writes(*result))
        co_return fail_with(blame(index, std::move(*failure)));
    }
    if (result->error) co_return fail_with(describe(*result->error));
    if (rereaders.empty()) co_return Step{};

    for (const size_t index : rereaders) items_[index].writes->add_rereads(transaction.batch());
    result = co_await transaction.send(is_last ? check : write);
    if (!result) co_return fail_with(std::move(result.error()));
    if (result->error) co_return fail_with(describe(*result->error));
    for (const size_t index : rereaders) {
      if (auto failure = items_[index].writes->take_rereads(*result))
        co_return fail_with(blame(index, std::move(*failure)));
    }
    co_return Step{};
  }

  [[nodiscard]] WriteFailure blame(size_t index, WriteFailure failure) const {
    if (is_batch()) failure.item = index;
    return failure;
  }

  [[nodiscard]] WriteAnswer answer() const {
    const RowWrites& writes = *items_.front().writes;
    WriteAnswer whole;
    for (const Row& row : writes.rows()) {
      if (!request_.is_bulk) whole.etag = etag_of(*writes.write().target, row);
      if (request_.wants_rows) whole.json.append(whole.json.empty() ? "" : ",").append(row.json);
    }
    if (request_.is_bulk) whole.json = '[' + whole.json + ']';
    return whole;
  }

  [[nodiscard]] WriteAnswer batch_answer() const {
    JsonText data{"[]"};
    for (const Item& item : items_) {
      const std::vector<Row>& rows = item.writes->rows();
      const std::string& row = rows.empty() ? item.request.json : rows.front().json;
      if (item.operation.kind == WriteRequest::Kind::remove) {
        data.push(nullptr);
      } else {
        data.push(
            raw_json(request_.wants_rows ? row : id_in(*item.operation.collection, row).value_or("null")));
      }
    }
    return {std::move(data)};
  }

  // The id as JSON: the key's value, an array for a composite key, or null if the collection has no key.
  // Nothing if the fields lack a part of the key.
  [[nodiscard]] static std::optional<std::string> id_in(const Collection& collection,
                                                        std::string_view fields) {
    std::vector<std::string_view> parts;
    for (const Field* field : collection.key) {
      const Json part = Json::trusted(fields)[field->name];
      if (!part.has_value()) return std::nullopt;
      parts.push_back(part.raw());
    }
    if (parts.size() > 1) return fmt::format("[{}]", fmt::join(parts, ","));
    return std::string{parts.empty() ? "null" : parts.front()};
  }

  const WriteRequest& request_;
  const identity::SqlIdentity& identity_;
  std::deque<Item> items_;
  size_t added_ = 0;  // how many items have their statements in a batch
  size_t sent_ = 0;
  size_t referred_bytes_ = 0;
};

}  // namespace

WriteWorkPtr parse_row_work(const SchemaPtr& schema, const WriteRequest& request,
                            const identity::SqlIdentity& identity) {
  return std::make_unique<RowWork>(schema, request, identity);
}

}  // namespace fanlight::data::parsing
