#pragma once

#include <string>
#include <vector>

#include "base/json/json.h"

namespace fanlight::protocols::console {

// A posted JSON object. A field that is absent reads as empty.
class Form {
 public:
  [[nodiscard]] static Result<Form> parse(std::string_view body);

  [[nodiscard]] Json operator[](std::string_view name) const { return fields_[name]; }
  [[nodiscard]] std::string text(std::string_view name) const {
    return fields_[name].as_string().value_or("");
  }
  [[nodiscard]] std::vector<std::string> list(std::string_view name) const;

  // A field whose text is a JSON object as the operator typed it, so that its numbers stay exact.
  [[nodiscard]] Result<std::string> object_text(std::string_view name) const;

 private:
  explicit Form(Json fields) : fields_{fields} {}

  Json fields_;
};

}  // namespace fanlight::protocols::console
