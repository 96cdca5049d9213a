#include "drivers/postgres/repertoire.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/crypto.h"
#include "base/json/json_writer.h"

namespace fanlight::postgres {
namespace {

constexpr char substitute = '\x1a';

std::string_view take_utf8_character(std::string_view& text) {
  const int size = std::max(1, std::countl_one(static_cast<unsigned char>(text.front())));
  const std::string_view character = text.substr(0, size);
  text.remove_prefix(character.size());
  return character;
}

}  // namespace

Repertoire::Repertoire(std::string_view characters) : beyond_ascii_{std::in_place} {
  while (!characters.empty()) beyond_ascii_->emplace(take_utf8_character(characters));
}

std::string Repertoire::fit(std::string_view parameter, Fitting fitting) const {
  return fitting == Fitting::json ? fit_json(parameter) : fit_text(parameter);
}

std::string Repertoire::fit_text(std::string_view text) const {
  if (!beyond_ascii_) return std::string{text};
  std::string fitted;
  while (!text.empty()) {
    const std::string character{take_utf8_character(text)};
    if (character.size() == 1 ? character[0] != substitute : beyond_ascii_->contains(character)) {
      fitted += character;
      continue;
    }
    for (const char& byte : character) fitted.append(1, substitute).append(to_hex({&byte, 1}));
  }
  return fitted;
}

std::string Repertoire::fit_json(std::string_view json) const {
  std::string fitted;
  for (size_t open = 0; (open = json.find('"')) != std::string_view::npos;) {
    size_t close = open + 1;
    while (json[close] != '"') close += json[close] == '\\' ? 2 : 1;
    const Json written = Json::trusted(json.substr(open, close + 1 - open));
    fitted += json.substr(0, open);
    // Halves of a UTF-16 pair all read as U+FFFD, so they are left for PostgreSQL to refuse.
    if (written.has_lone_surrogate()) {
      fitted += written.raw();
    } else {
      fitted += json_string(fit_text(written.as_string().value_or("")));
    }
    json.remove_prefix(close + 1);
  }
  return fitted += json;
}

std::string without_fitting(std::string_view text) {
  std::string original;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool is_escape = text.front() == substitute && text.size() >= 3 &&
                           std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    original += is_escape ? static_cast<char>(byte) : text.front();
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return original;
}

}  // namespace fanlight::postgres
