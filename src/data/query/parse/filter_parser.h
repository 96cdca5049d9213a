#pragma once

#include <string_view>

#include "data/query/parse/condition.h"

namespace fanlight::data::parsing {

// Parses each of the syntaxes for a filter on one collection.
class FilterParser {
 public:
  FilterParser(const Collection& collection, Usage& usage) : collection_{collection}, usage_{usage} {}

  // An object that maps fields to conditions.
  [[nodiscard]] Filter where(Json value);

  // `field=op.value` in a URL, or the same as a member of a body. There, a list of such strings stands for a
  // repeated parameter.
  [[nodiscard]] Filter parameter(std::string_view name, Json value);

  // {"type":"or","conditions":[…]}
  [[nodiscard]] Filter logical(Json value);

  // `or=(a.eq.1,and(b.gt.2,c.lt.3))`
  [[nodiscard]] Filter text_group(Filter::Kind kind, Json value);

  [[nodiscard]] static Filter search(Json value);

 private:
  Filter field(std::string_view name, Json value);
  Filter pair(std::string_view name, Json op, Json value);
  Filter json_group(Json group, size_t depth);
  Filter text_items(Filter::Kind kind, std::string_view items, size_t depth);
  Filter text_item(std::string_view item, size_t depth);
  Filter open_group(Filter::Kind kind, size_t depth);
  Condition json_condition(Operator op, Json value);
  Condition text_condition(Operator op, std::string_view text, bool is_escaped);

  const Collection& collection_;
  Usage& usage_;
};

}  // namespace fanlight::data::parsing
