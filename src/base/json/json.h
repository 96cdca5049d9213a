#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace fanlight {

// A view of one value inside JSON text that was validated whole. It copies and converts nothing until
// asked, so raw() is the sender's own bytes, 30-digit numbers included. The text must outlive it.
class Json {
 public:
  enum class Type : char { missing, null, boolean, number, string, array, object };
  struct Member;
  class Children;

  static constexpr int max_depth = 256;

  // The failure names the cause and the byte at which it stands.
  [[nodiscard]] static Result<Json> parse(std::string_view text);

  // For text that parse() has accepted before, or that we wrote ourselves.
  [[nodiscard]] static Json trusted(std::string_view text);

  // A missing value, such as that of an absent key.
  Json() = default;

  [[nodiscard]] Type type() const;
  [[nodiscard]] bool is(Type wanted) const { return type() == wanted; }
  [[nodiscard]] bool exists() const { return !raw_.empty(); }
  [[nodiscard]] bool has_value() const { return exists() && !is(Type::null); }
  [[nodiscard]] std::string_view raw() const { return raw_; }

  // Each is empty when the value has another type. Integers have no fraction and no exponent.
  [[nodiscard]] std::optional<bool> as_bool() const;
  [[nodiscard]] std::optional<std::int64_t> as_int() const;
  [[nodiscard]] std::optional<std::uint64_t> as_uint() const;
  [[nodiscard]] std::optional<std::string> as_string() const;

  // For a string that names somebody or something. It is also empty if the string has half of a UTF-16 pair,
  // since names that differ only in such halves would read alike.
  [[nodiscard]] std::optional<std::string> as_name() const;

  // A name or a number's spelling, since ids come as either.
  [[nodiscard]] std::optional<std::string> as_id() const;

  // Whether it has an escape of half a UTF-16 pair. as_string() gives U+FFFD for any such half.
  [[nodiscard]] bool has_lone_surrogate() const;

  // Whether this is a string with exactly that content.
  [[nodiscard]] bool equals(std::string_view text) const;

  // The members of an object or the items of an array (their keys are missing), in order.
  [[nodiscard]] Children children() const;

  // An object's value for the key; the last one, as in JavaScript, if the key is repeated.
  [[nodiscard]] Json operator[](std::string_view key) const;

 private:
  explicit Json(std::string_view raw) : raw_{raw} {}

  std::string_view raw_;
};

struct Json::Member {
  Json key;
  Json value;
};

// A range that is its own iterator. It goes front to back, in one pass.
class Json::Children {
 public:
  explicit Children(Json parent);

  [[nodiscard]] Children begin() const { return *this; }
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !current_.value.exists(); }
  const Member& operator*() const { return current_; }
  Children& operator++();

 private:
  Json take_value();

  std::string_view rest_;
  bool keyed_;
  Member current_;
};

// Appends the text, which must be UTF-8, as a JSON string.
void append_json_string(std::string& out, std::string_view text);

[[nodiscard]] std::string json_string(std::string_view text);

}  // namespace fanlight
