// The input is JSON, a string's content, and what a store holds of a channel.
#include "base/json/json.h"

#include <algorithm>
#include <map>

#include <SQLiteCpp/Database.h>
#include <SQLiteCpp/Statement.h>
#include <boost/json/parse.hpp>

#include "base/text.h"
#include "channels/stores/chunks.h"
#include "fuzz.h"

namespace fanlight::fuzz {
namespace {

// Our validator is built on Boost's parser, so the second opinion comes from an unrelated one. That one
// stops at a NUL, and does not look at the encoding.
bool is_json_to_sqlite(std::string_view text) {
  static const SQLite::Database database{":memory:", SQLite::OPEN_READWRITE};
  static SQLite::Statement check{database, "select json_valid(?)"};
  if (text.find('\0') != std::string_view::npos || !is_valid_utf8(text)) return false;
  check.reset();
  check.bind(1, std::string{text});
  check.executeStep();
  return check.getColumn(0).getInt() == 1;
}

void check_view(Json view, const boost::json::value& value) {
  const auto agree = [view](bool is_same) {
    require(is_same, "a view shows what a full parse does", view.raw());
  };
  agree(view.is(Json::Type::null) == value.is_null() && view.is(Json::Type::number) == value.is_number() &&
        view.is(Json::Type::array) == value.is_array() && view.is(Json::Type::object) == value.is_object());
  if (value.is_bool()) agree(view.as_bool() == value.get_bool());
  if (value.is_int64()) agree(view.as_int() == value.get_int64());
  if (value.is_uint64()) agree(view.as_uint() == value.get_uint64());
  if (value.is_string()) {
    const std::string_view text = value.get_string();
    agree(view.as_string() == text && view.equals(text) && !view.equals(std::string{text} + '"'));
  }
  size_t count = 0;
  std::map<std::string, Json> last_by_key;
  for (const auto& [key, item] : view.children()) {
    if (value.is_array()) check_view(item, value.at(count++));
    if (value.is_object()) last_by_key[key.as_string().value()] = item;
  }
  if (value.is_array()) agree(count == value.get_array().size());
  if (value.is_object()) agree(last_by_key.size() == value.get_object().size());
  for (const auto& [key, item] : last_by_key) {
    agree(view[key].raw().data() == item.raw().data());
    check_view(item, value.at(key));
  }
}

void check_strings_decode(Json view) {
  if (view.is(Json::Type::string))
    require(is_valid_utf8(view.as_string().value()), "a string decodes to UTF-8", view.raw());
  for (const auto& [key, item] : view.children()) {
    check_strings_decode(key);
    check_strings_decode(item);
  }
}

void check_parsing(std::string_view text) {
  const auto view = Json::parse(text);
  const auto is_over_limit = [&view] {
    return view.error().find("levels deep") != std::string::npos ||
           view.error().ends_with("exponent overflow");
  };
  require(view.has_value() == is_json_to_sqlite(text) || (!view && is_over_limit()),
          "our verdict is that of SQLite's parser", view ? "" : view.error());
  if (!view) return;
  check_strings_decode(*view);
  boost::json::parse_options options;
  options.max_depth = Json::max_depth;
  boost::json::error_code error;
  const boost::json::value value = boost::json::parse(text, error, {}, options);
  // Boost takes no half of a UTF-16 pair, and we do.
  if (!error) check_view(*view, value);
}

void check_storing(std::string_view text) {
  static const config::Config defaults;
  const channels::ChannelId channel{"room"};
  for (const channels::MessagePtr& message : unpack_chunk(channel, {}, text))
    require(is_valid_utf8(message->user + message->event), "an envelope holds UTF-8");
  if (!is_valid_utf8(text)) return;

  channels::AppendBatch batch;
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view label = line.substr(0, line.find(' '));
    batch.messages.push_back(std::make_shared<channels::Message>(
        channels::Message{.channel = channel,
                          .data = Json::parse(line) ? std::string{line} : json_string(line),
                          .user = std::string{label},
                          .event = label.size() % 2 == 0 ? "" : std::string{label},
                          .origin = {label.size() % 3, label.size() % 3},
                          .time = WallTime{Duration{label.size()}}}));
  }
  std::vector<channels::MessagePtr> unpacked;
  channels::ChunkedBatch chunked{defaults, batch};
  for (const channels::MessageChunk& chunk : chunked.parts().at(0).chunks) {
    require(chunk.text.find(channels::chunk_separator) == std::string::npos, "no chunk holds the separator");
    std::ranges::copy(unpack_chunk(channel, {}, chunk.text), std::back_inserter(unpacked));
  }
  const auto content = [](const auto& message) {
    return std::tie(message->data, message->user, message->event, message->origin, message->time);
  };
  require(std::ranges::equal(batch.messages, unpacked, {}, content, content),
          "messages come out of a chunk as they went in");
}

}  // namespace

void json(std::string_view input) {
  check_parsing(input);
  if (is_valid_utf8(input)) {
    const std::string quoted = json_string(input);
    require(is_json_to_sqlite(quoted) && Json::trusted(quoted).as_string() == input,
            "a string is read as it was written", quoted);
  }
  check_storing(input);
}

}  // namespace fanlight::fuzz
