#include "base/saved_text.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "base/text.h"

namespace fanlight {
namespace {

// Finding the cause takes a few more passes, which a long text is not worth.
constexpr size_t longest_typed = size_t{64} << 10;

// Looks for curly quotes, single quotes and unusual spaces. They are fine inside a string, so they are blamed
// only if replacing them makes the text valid JSON.
std::string_view typing_fault(std::string_view text) {
  if (text.size() > longest_typed) return "";
  const auto is_json_with =
      [text = absl::string_view{text.data(), text.size()}](
          std::initializer_list<std::pair<absl::string_view, absl::string_view>> replacements) {
        const std::string retyped = absl::StrReplaceAll(text, replacements);
        return retyped != text && Json::parse(retyped);
      };
  if (is_json_with({{"“", "\""}, {"”", "\""}, {"„", "\""}}))
    return "it has curly quotes, and JSON needs straight ones (\")";
  if (is_json_with({{"'", "\""}, {"‘", "\""}, {"’", "\""}}))
    return "it has single quotes, and JSON needs double ones (\")";
  if (is_json_with({{"\u00a0", " "}, {"\u202f", " "}, {"\u200b", " "}}))
    return "it has a no-break or zero-width space, and JSON needs plain ones";
  return "";
}

std::string_view pasting_fault(std::string_view text) {
  text = trim(text);
  if (text.empty()) return "it is empty";
  if (text.starts_with("```")) return "it is inside a Markdown fence";
  if (text.size() > longest_typed) return "";
  const auto is_comment = [](std::string_view line) {
    return trim(line).starts_with("//") || trim(line).starts_with("/*");
  };
  if (std::ranges::any_of(split(text, '\n'), is_comment))
    return "it has a comment, which JSON does not allow";
  std::string tight{text};
  std::erase_if(tight, absl::ascii_isspace);
  const bool is_mended = absl::StrReplaceAll({{",}", "}"}, {",]", "]"}}, &tight) > 0 && Json::parse(tight);
  return is_mended ? "it has a comma after a last item, which JSON does not allow" : "";
}

}  // namespace

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.starts_with(mark) ? text.substr(mark.size()) : text;
}

std::string_view encoding_fault(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return "the text is UTF-16 or binary; save it as UTF-8";
  return is_valid_utf8(text) ? ""
                             : "the text is not UTF-8, but perhaps Latin-1 or Windows-1252; save it as UTF-8";
}

Result<Json> parse_saved_json(std::string_view text) {
  text = without_byte_order_mark(text);
  return Json::parse(text).map_error([text](const std::string& error) {
    std::string_view cause = encoding_fault(text);
    if (cause.empty()) cause = typing_fault(text);
    if (cause.empty()) cause = pasting_fault(text);
    return cause.empty() ? error : fmt::format("{} ({})", error, cause);
  });
}

Result<Json> parse_optional_json(std::string_view text) {
  return parse_saved_json(trim(without_byte_order_mark(text)).empty() ? "{}" : text);
}

}  // namespace fanlight
