#include <algorithm>

#include "base/json/json.h"
#include "data/query/cursor.h"
#include "data/query/page.h"
#include "data/query/sql/sql.h"
#include "data/query/values/values.h"

namespace fanlight::data {
namespace {

// A member of a JSON object is written after a comma, and the first comma becomes the opening brace.
std::string member_label(std::string_view name) { return "," + json_string(name) + ":"; }

void close_object(std::string& out, size_t start) {
  if (out.size() == start) out += ',';
  out[start] = '{';
  out += '}';
}

// Reads what SqlWriter::included_rows() makes.
class IncludeDecoder {
 public:
  explicit IncludeDecoder(const Include& include)
      : include_{include}, label_{member_label(include.relation->name)} {
    for (const Field* field : include.selection.fields) field_labels_.push_back(member_label(field->name));
    for (const Include& each : include.selection.includes) nested_.emplace_back(each);
  }

  void append_member(std::string& out, std::string_view& text) {
    out += label_;
    if (include_.is_count) {
      const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
      out += digits.empty() ? "0" : digits;
      text.remove_prefix(digits.size());
    } else if (include_.relation->is_many) {
      out += '[';
      while (text.starts_with('(')) append_row(out.append(out.back() == '[' ? "" : ","), text);
      out += ']';
    } else if (text.starts_with('(')) {
      append_row(out, text);
    } else {
      out += "null";
    }
  }

 private:
  static void skip_delimiter(std::string_view& text) { text.remove_prefix(text.empty() ? 0 : 1); }

  void append_row(std::string& out, std::string_view& text) {
    const size_t start = out.size();
    const auto& fields = include_.selection.fields;
    if (fields.empty()) skip_delimiter(text);
    for (size_t index = 0; index < fields.size(); ++index) {
      skip_delimiter(text);
      append_value(out += field_labels_[index], fields[index]->column->type,
                   take_item(text, ",)", "", scratch_));
    }
    skip_delimiter(text);
    for (IncludeDecoder& nested : nested_) {
      skip_delimiter(text);
      nested.append_member(out, text);
      skip_delimiter(text);
    }
    close_object(out, start);
  }

  const Include& include_;
  std::string label_;
  std::vector<std::string> field_labels_;
  std::vector<IncludeDecoder> nested_;
  std::string scratch_;
};

class RowDecoder {
 public:
  RowDecoder(const Query& query, const postgres::Rows& rows)
      : query_{query}, rows_{rows}, fields_{fields_to_read(query)} {
    labels_.reserve(fields_.size());
    for (const Field* field : fields_) labels_.push_back(member_label(field->name));
    for (const Include& include : query.selection.includes) includes_.emplace_back(include);
    if (query.has_keyed_rows()) {
      for (const Field* field : query.collection->key) key_columns_.push_back(column_of(field));
    }
    columns_ = static_cast<int>(fields_.size() + includes_.size());
    if (!query.issues_cursors) return;
    for (const SortKey& key : query.selection.order) {
      if (key_part_of(query, key)) continue;
      place_columns_.push_back(key.operand.is_column() ? column_of(key.operand.field) : columns_++);
    }
  }

  [[nodiscard]] bool fits_schema() const {
    int column = 0;
    return rows_.columns() == columns_ && std::ranges::all_of(fields_, [&](const Field* field) {
             return rows_.type(column++) == field->column->type.oid;
           });
  }

  Row decode(int index) {
    Row row{.json = object(index, query_.selection.fields, true)};
    for (const int column : key_columns_) {
      if (column != key_columns_.front()) row.key += '\0';
      row.key += rows_.text(index, column);
    }
    if (query_.kind == Query::Kind::one && (!includes_.empty() || fields_ != query_.selection.fields)) {
      row.extras = object(index, fields_, false);
    } else if (!place_columns_.empty()) {
      row.extras = place(index);
    }
    return row;
  }

 private:
  [[nodiscard]] int column_of(const Field* field) const {
    return static_cast<int>(std::ranges::find(fields_, field) - fields_.begin());
  }

  const std::string& object(int index, const std::vector<const Field*>& wanted, bool has_includes) {
    buffer_.clear();
    int column = 0;
    for (const Field* field : wanted) {
      while (fields_[column] != field) ++column;
      append_value(buffer_ += labels_[column], field->column->type, rows_.value(index, column));
    }
    for (size_t each = 0; has_includes && each < includes_.size(); ++each) {
      std::string_view text = rows_.text(index, static_cast<int>(fields_.size() + each));
      includes_[each].append_member(buffer_, text);
    }
    close_object(buffer_, 0);
    return buffer_;
  }

  // A JSON array with the text of each sort key that the row's key does not hold.
  const std::string& place(int index) {
    buffer_.clear();
    for (const int column : place_columns_) {
      append_value(buffer_ += buffer_.empty() ? '[' : ',', as_text_, rows_.value(index, column));
    }
    return buffer_ += ']';
  }

  const Query& query_;
  const postgres::Rows& rows_;
  const ColumnType as_text_{ColumnType::Kind::text};
  std::vector<const Field*> fields_;
  std::vector<std::string> labels_;
  std::vector<IncludeDecoder> includes_;
  std::vector<int> key_columns_;
  std::vector<int> place_columns_;
  int columns_ = 0;
  std::string buffer_;
};

}  // namespace

bool fits_schema(const Query& query, const postgres::Rows& rows) {
  return RowDecoder{query, rows}.fits_schema();
}

std::vector<RowPtr> decode_rows(const Query& query, const postgres::Rows& rows) {
  RowDecoder decoder{query, rows};
  const int count = query.looks_ahead() ? std::min(rows.size(), static_cast<int>(query.limit)) : rows.size();
  std::vector<RowPtr> decoded;
  decoded.reserve(count);
  for (int index = 0; index < count; ++index) {
    Row row = decoder.decode(index);
    row.is_followed = index == count - 1 && count < rows.size();
    decoded.push_back(std::make_shared<const Row>(std::move(row)));
  }
  return decoded;
}

Row decode_cast_row(const Query& query, const postgres::Rows& rows, int row) {
  return RowDecoder{query, rows}.decode(row);
}

}  // namespace fanlight::data
