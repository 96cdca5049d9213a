#include "data/write/rows/batch_operations.h"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "base/text.h"
#include "data/query/parse/parsing.h"
#include "data/query/row_id.h"
#include "data/write/write.h"

namespace fanlight::data::parsing {
namespace {

// Takes a JSON string, with its quotes, off the front of the text.
std::string_view take_json_string(std::string_view& text) {
  size_t end = 1;
  while (text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  const std::string_view taken = text.substr(0, end + 1);
  text.remove_prefix(taken.size());
  return taken;
}

bool take_token(std::string_view& text, std::string_view token) {
  text = trim(text);
  if (!text.starts_with(token)) return false;
  text = trim(text.substr(token.size()));
  return true;
}

// Appends the JSON with each reference replaced by what `replace` gives for the reference's name. It goes
// over the text once, however deep the values are nested.
void append_resolved(std::string& out, Json value, absl::FunctionRef<std::string_view(Json name)> replace) {
  for (std::string_view text = value.raw(); !text.empty();) {
    std::string_view rest = text;
    if (text.front() == '{' && take_token(rest, "{") && take_token(rest, R"("$ref")") &&
        take_token(rest, ":") && rest.starts_with('"')) {
      const Json name = Json::trusted(take_json_string(rest));
      if (take_token(rest, "}")) {
        out += replace(name);
        text = rest;
        continue;
      }
    }
    if (text.front() == '"') {
      out += take_json_string(text);
    } else {
      out += text.front();
      text.remove_prefix(1);
    }
  }
}

class BatchParser {
 public:
  explicit BatchParser(const Collections& collections) : collections_{collections} {}

  std::vector<BatchOperation> parse(Json body) {
    const Json items = body["operations"];
    if (!items.is(Json::Type::array))
      refuse("BAD_REQUEST", "the body must be an object with the list operations");
    for (const Json::Member& item : items.children()) {
      if (operations_.size() == max_bulk_items)
        refuse("BATCH_TOO_LARGE", fmt::format("a batch may have {} operations", max_bulk_items));
      try {
        operations_.push_back(read(item.value));
      } catch (Refusal& refusal) {
        throw Refusal{
            about_item({.kind = WriteRequest::Kind::batch}, operations_.size(), std::move(refusal.error))};
      }
    }
    return std::move(operations_);
  }

 private:
  BatchOperation read(Json item) {
    using enum WriteRequest::Kind;
    const Json op = item["op"];
    BatchOperation operation{.kind = op.equals("update")   ? update
                                     : op.equals("delete") ? remove
                                                           : create,
                             .upserts = op.equals("upsert"),
                             .id = item["id"],
                             .values = item["values"],
                             .on_conflict = item["onConflict"]};
    if (operation.kind == create && !operation.upserts && !op.equals("create"))
      refuse("BAD_REQUEST", "op must be create, update, upsert or delete");
    refuse_unknown_members(item);
    operation.collection = &collection_named(item["collection"]);
    if (operation.kind != create && !operation.id.has_value()) refuse("BAD_REQUEST", "it needs an id");
    if (operation.kind == remove ? operation.values.has_value() : !operation.values.is(Json::Type::object))
      refuse("BAD_REQUEST", operation.kind == remove ? "a delete has no values" : "values must be an object");
    if (operation.on_conflict.has_value() && !operation.upserts)
      refuse("BAD_REQUEST", "only an upsert has onConflict");
    read_references(operation);
    if (item["ref"].has_value()) take_name(item["ref"], operation);
    return operation;
  }

  // Such a member might be meant as a condition, and a write must not go ahead without its condition.
  static void refuse_unknown_members(Json item) {
    constexpr auto known = std::to_array({"op", "collection", "id", "values", "ref", "onConflict"});
    for (const Json::Member& member : item.children()) {
      if (std::ranges::none_of(known, [&](const char* name) { return member.key.equals(name); }))
        refuse("BAD_REQUEST", fmt::format("an operation has no {}", shown(*member.key.as_string())));
    }
  }

  [[nodiscard]] const Collection& collection_named(Json name) const {
    if (!name.is(Json::Type::string)) refuse("BAD_REQUEST", "collection must be a collection's name");
    return open_collection(collections_, *name.as_string());
  }

  void read_references(BatchOperation& operation) {
    const auto note = [&](Json name) {
      operation.references.push_back(reference_to(name.as_string().value_or("")));
      return std::string_view{"null"};
    };
    std::string unused;
    append_resolved(unused, operation.id, note);
    append_resolved(unused, operation.values, note);
    if (operation.references.empty() || !operation.values.has_value()) return;
    for (const Json::Member& member : operation.values.children())
      require_field(*operation.collection, *member.key.as_string());
  }

  Reference reference_to(const std::string& text) {
    const size_t dot = text.find('.');
    const auto named = names_.find(text.substr(0, dot));
    if (dot == std::string::npos || named == names_.end())
      refuse("BAD_REQUEST",
             fmt::format("$ref {} is not NAME.FIELD with the ref of an earlier operation", shown(text)));
    BatchOperation& earlier = operations_[named->second];
    earlier.is_referred_to = true;
    return {named->second, require_field(*earlier.collection, text.substr(dot + 1)).name};
  }

  void take_name(Json ref, const BatchOperation& operation) {
    const std::string name = ref.as_string().value_or("");
    if (name.empty() || name.find('.') != std::string::npos)
      refuse("BAD_REQUEST", "ref must be a name without a dot");
    if (operation.kind == WriteRequest::Kind::remove)
      refuse("BAD_REQUEST", "a delete has no row to refer to");
    if (!names_.emplace(name, operations_.size()).second)
      refuse("BAD_REQUEST", fmt::format("an earlier operation has the ref {}", shown(name)));
  }

  const Collections& collections_;
  std::vector<BatchOperation> operations_;
  std::map<std::string, size_t> names_;
};

}  // namespace

std::vector<BatchOperation> parse_batch(const Collections& collections, Json body) {
  return BatchParser{collections}.parse(body);
}

WriteRequest resolve_operation(const BatchOperation& operation,
                               absl::FunctionRef<std::string_view(const Reference&)> value_of) {
  WriteRequest request{.kind = operation.kind,
                       .upserts = operation.upserts,
                       .path = {operation.collection->name},
                       .on_conflict = std::string{operation.on_conflict.raw()}};
  size_t next = 0;
  const auto replace = [&](Json /*name*/) { return value_of(operation.references.at(next++)); };
  if (operation.id.has_value()) {
    std::string json;
    append_resolved(json, operation.id, replace);
    auto id = id_text(Json::trusted(json));
    if (!id) refuse("BAD_REQUEST", fmt::format("an id must be {}", id_forms));
    request.path.push_back(std::move(*id));
  }
  append_resolved(request.json, operation.values, replace);
  return request;
}

}  // namespace fanlight::data::parsing
