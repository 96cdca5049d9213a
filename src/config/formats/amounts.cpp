#include <array>
#include <span>

#include "base/text.h"
#include "config/formats/rules.h"

// Switches, counts, sizes and durations.
namespace fanlight::config::formats {
namespace {

struct Unit {
  std::string_view name;
  size_t amount;
};

// Largest first.
constexpr std::array size_units{Unit{"GB", 1024 * megabyte}, Unit{"MB", megabyte}, Unit{"KB", kilobyte},
                                Unit{"B", 1}};
constexpr std::array time_units{Unit{"d", 86'400'000}, Unit{"h", 3'600'000}, Unit{"m", 60'000},
                                Unit{"s", 1000}, Unit{"ms", 1}};

std::optional<size_t> parse_amount(std::string_view text, std::span<const Unit> units, size_t bare_unit) {
  text = trim(text);
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto number = parse_number<size_t>(text.substr(0, digits));
  const std::string_view name = trim(text.substr(digits));
  const auto unit =
      std::ranges::find_if(units, [name](const Unit& one) { return equals_ignoring_case(one.name, name); });
  if (!number || (!name.empty() && unit == units.end())) return std::nullopt;
  const size_t factor = name.empty() ? bare_unit : unit->amount;
  if (*number > SIZE_MAX / factor) return std::nullopt;
  return *number * factor;
}

std::string show_amount(size_t amount, std::span<const Unit> units) {
  const auto unit =
      std::ranges::find_if(units, [amount](const Unit& one) { return amount % one.amount == 0; });
  if (amount == 0 || unit == units.end()) return std::to_string(amount);
  return fmt::format("{}{}", amount / unit->amount, unit->name);
}

Format<size_t> amount(std::string_view kind, std::span<const Unit> units, size_t bare_unit, size_t least,
                      size_t most) {
  const auto show = [units](size_t value) { return show_amount(value, units); };
  const auto parse = [=](const std::string& text) {
    const auto value = parse_amount(text, units, bare_unit);
    return value && *value >= least && *value <= most ? value : std::nullopt;
  };
  return by_rule<size_t>(fmt::format("{} from {} to {}", kind, show(least), show(most)), parse, show);
}

}  // namespace

Format<bool> boolean() {
  const auto parse = [](const std::string& text) -> std::optional<bool> {
    if (equals_ignoring_case(text, "true") || text == "1") return true;
    if (equals_ignoring_case(text, "false") || text == "0") return false;
    return std::nullopt;
  };
  return by_rule<bool>("true or false", parse, [](bool value) { return value ? "true" : "false"; });
}

Format<size_t> count(size_t least, size_t most) { return amount("a whole number", {}, 1, least, most); }

Format<size_t> size(size_t least, size_t most) {
  return amount("a size (B, KB, MB, GB)", size_units, 1, least, most);
}

Format<Duration> duration(Duration least, Duration most) {
  const auto in_ms = [](Duration span) { return static_cast<size_t>(span.count()); };
  const auto plain = amount("a duration (ms, s, m, h, d)", time_units, 1000, in_ms(least), in_ms(most));
  const auto read = [plain](const WrittenValue& written) {
    return plain.read(written).map([](size_t value) { return Duration{value}; });
  };
  return {plain.rule, read, [=](Duration span) { return plain.show(in_ms(span)); }};
}

Format<Duration> duration_with_unit(Duration least, Duration most) {
  auto format = duration(least, most);
  format.read = [read = format.read](const WrittenValue& written) -> Result<Duration> {
    if (!parse_number<size_t>(trim(written.text))) return read(written);
    return fail(fmt::format(R"(it needs a unit, as in "{0}ms" or "{0}s")", trim(written.text)));
  };
  return format;
}

Format<size_t> port() { return count(0, 65'535); }

Format<size_t> history_length() { return count(0, 10'000); }

}  // namespace fanlight::config::formats
