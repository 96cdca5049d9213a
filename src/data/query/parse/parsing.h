#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/json.h"
#include "base/pinned.h"
#include "config/config.h"
#include "data/query/model.h"
#include "data/query/request.h"

// What the parts of the query parser share. Its grammar is deep and any refusal ends it, so inside this
// namespace a refusal is thrown; parse_query() returns it as a value.
namespace fanlight::data::parsing {

inline constexpr size_t max_query_size = megabyte;
inline constexpr size_t max_limit = 1000;
inline constexpr size_t max_offset = 1'000'000'000'000;
inline constexpr size_t max_conditions = 1000;
inline constexpr size_t max_list_items = 50'000;
inline constexpr size_t max_group_depth = 32;
inline constexpr size_t max_json_path = 16;
inline constexpr size_t max_search_terms = 100;
inline constexpr size_t max_sort_keys = 32;
inline constexpr size_t max_includes = 100;
inline constexpr size_t max_hops = 3;

struct Refusal {
  DataError error;
};

[[noreturn]] void refuse(std::string_view code, std::string message, Fault fault = Fault::bad_request);
[[noreturn]] void refuse_unsupported(std::string_view feature);

// Formats a client's text for an error message: in quotes, and cut short if it is long.
[[nodiscard]] std::string shown(std::string_view name);

// Tracks the sources that one query reads, and counts its conditions, list items and includes against the
// limits.
class Usage {
 public:
  std::vector<const Source*> other_sources;
  bool filters_on_relations = false;
  std::string role;                         // the reader's database role
  std::optional<Filter> first_text_search;  // of those that cross no relation

  void add_condition();
  void add_list_item();
  void add_include();

  // Refuses a source that is closed.
  void read(const Source& source);
  void follow(const Relation& relation);

 private:
  size_t conditions_ = 0;
  size_t list_items_ = 0;
  size_t includes_ = 0;
};

// Refuses a source that is closed to everybody, or to that database role.
void require_open(const Source& source, const std::string& role = {});

// These refuse a name that is unknown.
[[nodiscard]] const Collection& open_collection(const Collections& collections, std::string_view name);
const Relation& require_relation(const Collection& collection, std::string_view name, Fault fault);
const Field& require_field(const Collection& collection, std::string_view name);

[[nodiscard]] const Field* find_field(const Collection& collection, std::string_view name);
[[nodiscard]] const Relation* find_relation(const Collection& collection, std::string_view name);

// A field, or `field->key->>key` in a JSON field.
[[nodiscard]] std::optional<Operand> find_operand(const Collection& collection, std::string_view name);

// An integer in the range, or a string that holds one.
[[nodiscard]] size_t whole_number(Json value, std::string_view name, std::string_view code, size_t least,
                                  size_t most);

// A URL can only hold text, so a string may stand for the JSON that it spells. This owns that text.
class Unwrapped : Pinned {
 public:
  Unwrapped(Json value, std::string_view name, std::string_view code);

  // The array or object that a string spells, or else the value as it was.
  [[nodiscard]] Json json() const { return json_; }

 private:
  std::string text_;
  Json json_;
};

}  // namespace fanlight::data::parsing
