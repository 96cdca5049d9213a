#include "data/write/write.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/json/json_writer.h"
#include "data/query/parse/arguments.h"
#include "data/query/parse/projection.h"
#include "data/query/row_id.h"
#include "data/write/rows/assignments.h"

namespace fanlight::data {
namespace parsing {
namespace {

// Whether the relation's target rows hold a foreign key to the parent row.
bool points_back(const Collection& parent, const Relation& relation) {
  const auto is_its_key = [&](const ForeignKey& key) {
    return key.target == parent.source->table.oid &&
           std::ranges::equal(key.columns, relation.join, {}, {},
                              [](const auto& pair) { return pair.second->name; });
  };
  return relation.junction == nullptr &&
         (relation.is_many || std::ranges::any_of(relation.target->source->table.foreign_keys, is_its_key));
}

class WriteParser {
 public:
  WriteParser(const SchemaPtr& schema, const WriteRequest& request, const std::string& role)
      : schema_{schema},
        role_{role},
        request_{request},
        body_{Json::trusted(request.json)},
        write_{request.kind} {}

  Write parse() {
    const bool names_row = request_.path.size() % 2 == 0;
    if (request_.is_bulk ? names_row : !names_row && !is(create))
      refuse("BAD_REQUEST",
             names_row ? "the path names a row, not a list" : "the path names a list, not a row");
    if (request_.if_match && (request_.is_bulk || is(create)))
      refuse("BAD_REQUEST", "only the update or delete of a single row can have an ETag to match");
    write_.target = request_.is_bulk || is(create) ? any_row(request_.path.size() - (names_row ? 1 : 0))
                                                   : query_of(row_request(request_, request_.path.back()));
    read_relation();
    if (is(create)) read_conflict_fields();
    if (request_.is_bulk) {
      read_items();
    } else {
      add_row(names_row ? std::optional{request_.path.back()} : std::nullopt, body_);
    }
    return std::move(write_);
  }

 private:
  using enum WriteRequest::Kind;

  [[nodiscard]] bool is(WriteRequest::Kind kind) const { return request_.kind == kind; }

  [[nodiscard]] QueryPtr query_of(const QueryRequest& request) const {
    auto query = parse_query(schema_, request, role_);
    if (!query) throw Refusal{std::move(query.error())};
    return std::move(*query);
  }

  [[nodiscard]] QueryPtr query_of_first(size_t segments) const {
    QueryRequest request{.dialect = QueryRequest::Dialect::url, .path = request_.path};
    request.path.resize(segments);
    return query_of(request);
  }

  [[nodiscard]] QueryPtr any_row(size_t segments) const {
    Query query = *query_of_first(segments);
    query.kind = Query::Kind::one;
    query.issues_cursors = false;
    return std::make_shared<const Query>(std::move(query));
  }

  void read_relation() {
    if (request_.path.size() < 3) return;
    const Filter& from_parent = write_.target->selection.filter.children.front();
    const Relation& relation = *from_parent.relation;
    // Through a junction, a delete could mean the link or the row that others share.
    if (is(create) ? !points_back(*from_parent.parent, relation)
                   : is(remove) && relation.junction != nullptr) {
      refuse(
          "BAD_REQUEST",
          fmt::format(
              "the rows of {} do not belong to one parent: write to their own collection, or to the link's",
              shown(relation.name)));
    }
    if (!is(create)) return;
    parent_segments_ = (request_.path.size() - 1) / 2 * 2;
    write_.parent = query_of_first(parent_segments_);
    write_.link = relation.join;
  }

  void read_conflict_fields() {
    const Json names = request_.is_bulk ? body_["onConflict"] : Json::trusted(request_.on_conflict);
    const Json flag = request_.is_bulk && body_["upsert"].has_value() ? body_["upsert"] : Json{};
    if (!request_.upserts && !is_set(flag, "upsert")) {
      if (names.has_value()) refuse("BAD_REQUEST", "onConflict needs upsert to be true");
      return;
    }
    const Collection& collection = write_.collection();
    const bool has_names = names.has_value() && !names.equals("") && names.raw() != "[]";
    write_.conflict_fields = has_names ? parse_fields(collection, names, false) : collection.key;
    if (write_.conflict_fields.empty())
      refuse("INVALID_ON_CONFLICT",
             fmt::format("{} has no key, so an upsert must name its fields", collection.name));
  }

  void read_items() {
    const std::string_view name = is(create) ? "rows" : is(update) ? "updates" : "ids";
    const Json items = body_[name];
    if (!items.is(Json::Type::array))
      refuse("BAD_REQUEST", fmt::format("the body must be an object with the list {}", name));
    for (const Json::Member& item : items.children()) {
      if (write_.rows.size() == max_bulk_items)
        refuse("BAD_REQUEST", fmt::format("a bulk write may have {} items", max_bulk_items));
      try {
        read_item(item.value);
      } catch (Refusal& refusal) {
        throw Refusal{about_item(request_, write_.rows.size(), std::move(refusal.error))};
      }
    }
  }

  void read_item(Json item) {
    if (is(create)) return add_row(std::nullopt, item);
    const auto id = id_text(is(update) ? item["id"] : item);
    if (!id) refuse("BAD_REQUEST", fmt::format("an id must be {}", id_forms));
    if (is(remove)) refuse_if_repeated(*id);
    add_row(id, item["data"]);
  }

  // A composite id can be written in several ways, so ids are compared by their parts.
  void refuse_if_repeated(const std::string& id) {
    std::vector<std::string> texts;
    for (Literal& part : key_parts(write_.collection(), id)) texts.push_back(std::move(part.text));
    if (texts.empty()) texts.push_back(id);
    if (!deleted_keys_.insert(std::move(texts)).second) refuse("BAD_REQUEST", "the id is listed twice");
  }

  void add_row(const std::optional<std::string>& id, Json fields) {
    RowWrite row{.id = id.value_or("")};
    if (!is(create)) row.row = request_.is_bulk ? query_of(row_request(request_, row.id)) : write_.target;
    if (!is(remove)) row.assignments = parse_assignments(write_.collection(), fields, is(update));
    if (id && !is(remove)) apply_id(row);
    if (write_.parent) drop_link(row);
    for (const Assignment& each : row.assignments) {
      if (each.field->column->is_generated)
        refuse_field("FIELD_NOT_WRITABLE", *each.field, "is generated by the database");
    }
    write_.rows.push_back(std::move(row));
  }

  // Whether the assignment sets the field to the value that the id already gives it.
  [[nodiscard]] static bool repeats_id(const Assignment& assignment, const Literal& part) {
    const auto value = typed_value(assignment.field->column->type, part);
    return assignment.op == Assignment::Op::set && value && assignment.value == value->text;
  }

  // The body may include key fields if they agree with the id. A new row takes its key from the id.
  void apply_id(RowWrite& row) const {
    const Collection& collection = write_.collection();
    const std::vector<Literal> parts = key_parts(collection, row.id);
    if (parts.empty() && is(create))
      refuse("BAD_REQUEST", fmt::format("the id does not fit the key of {}", collection.name));
    for (size_t index = 0; index < parts.size(); ++index) {
      const Field& field = *collection.key[index];
      const auto given = std::ranges::find(row.assignments, &field, &Assignment::field);
      if (given != row.assignments.end()) {
        if (!repeats_id(*given, parts[index]))
          refuse_field("KEY_IMMUTABLE", field, "is in the key, and must agree with the id");
        row.assignments.erase(given);
      }
      if (is(create)) row.assignments.push_back(plain_assignment(field, parts[index]));
    }
  }

  // Removes assignments to the columns that refer to the parent, which the path sets. The body may include
  // them only if they agree with the parent's id.
  void drop_link(RowWrite& row) const {
    const Collection& parent = *write_.parent->collection;
    const std::vector<Literal> parts = key_parts(parent, request_.path[parent_segments_ - 1]);
    for (const auto& [theirs, ours] : write_.link) {
      const auto given =
          std::ranges::find(row.assignments, ours, [](const Assignment& each) { return each.field->column; });
      if (given == row.assignments.end()) continue;
      const size_t part = std::ranges::find(parent.key, theirs, &Field::column) - parent.key.begin();
      if (part >= parts.size() || !repeats_id(*given, parts[part]))
        refuse_field("FIELD_NOT_WRITABLE", *given->field, "is set by the path");
      row.assignments.erase(given);
    }
  }

  const SchemaPtr& schema_;
  const std::string& role_;
  const WriteRequest& request_;
  Json body_;
  Write write_;
  size_t parent_segments_ = 0;
  std::set<std::vector<std::string>> deleted_keys_;
};

}  // namespace
}  // namespace parsing

bool Write::has_unique_key() const {
  const Table& table = collection().source->table;
  std::set<std::string> key;
  for (const Field* field : collection().key) key.insert(field->column->name);
  return !table.has_children && std::ranges::any_of(table.unique_keys, [&](const auto& unique) {
    return std::ranges::includes(key, unique);
  });
}

Result<Write, DataError> parse_write(const SchemaPtr& schema, const WriteRequest& request,
                                     const std::string& role) {
  try {
    return parsing::WriteParser{schema, request, role}.parse();
  } catch (parsing::Refusal& refusal) {
    return fail_with(std::move(refusal.error));
  }
}

QueryRequest row_request(const WriteRequest& request, const std::string& id) {
  QueryRequest row{
      .kind = QueryRequest::Kind::one, .dialect = QueryRequest::Dialect::url, .path = request.path};
  if (request.is_bulk) row.path.push_back(id);
  return row;
}

DataError about_item(const WriteRequest& request, size_t index, DataError error) {
  if (!request.is_bulk && request.kind != WriteRequest::Kind::batch) return error;
  // The application's own words are meant to be shown as they are.
  if (error.status == 0) error.message = fmt::format("item {}: {}", index, error.message);
  JsonText details{error.details.empty() ? "{}" : error.details};
  details.add("index", index);
  error.details = details;
  return error;
}

}  // namespace fanlight::data
