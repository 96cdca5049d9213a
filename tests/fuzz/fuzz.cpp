#include "fuzz.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <random>

#include <fmt/core.h>

#include "base/json/json.h"
#include "base/text.h"

namespace fanlight::fuzz {
namespace {

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string_view, Target> targets{
      {"config", config},       {"http", http},   {"json", json},     {"postgres", postgres},
      {"protocols", protocols}, {"query", query}, {"tokens", tokens}, {"websocket", websocket}};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started
  const char* name = std::getenv("FANLIGHT_TEST_TARGET");
  require(name != nullptr && targets.contains(name), "FANLIGHT_TEST_TARGET names a target");
  return targets.at(name);
}

}  // namespace

void require(bool is_kept, std::string_view promise, std::string_view evidence) {
  if (is_kept) return;
  fmt::print(stderr, "Broken promise: {}\n{}\n", promise, escape_controls(evidence));
  std::abort();
}

void require_json(std::string_view text) {
  require(Json::parse(text).has_value(), "we write valid JSON", text);
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

Pieces cut_up(std::string_view bytes) {
  std::minstd_rand random{std::hash<std::string_view>{}(bytes)};
  const size_t longest = 1 + random() % 8 + bytes.size() / 32;
  Pieces pieces;
  for (; !bytes.empty(); bytes.remove_prefix(pieces.back().size()))
    pieces.push_back(bytes.substr(0, 1 + random() % longest));
  return pieces;
}

}  // namespace fanlight::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, size_t size) {
  static const auto target = fanlight::fuzz::chosen_target();
  target({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
