#include "data/query/values/utc_time.h"

#include <cstdint>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

namespace fanlight::data {
namespace {

class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : rest_{text} {}

  [[nodiscard]] bool has_succeeded() const { return !has_failed_ && rest_.empty(); }

  bool take(char wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int sign() { return take('-') ? -1 : static_cast<int>(take('+')); }

  int digits(int least, int most) {
    int number = 0;
    int count = 0;
    for (; count < most && is_at_digit(); ++count, rest_.remove_prefix(1))
      number = number * 10 + rest_[0] - '0';
    has_failed_ |= count < least;
    return number;
  }

  int two_digits(int most) {
    const int number = digits(2, 2);
    has_failed_ |= number > most;
    return number;
  }

  int two_digits_after(char separator, int most) {
    has_failed_ |= !take(separator);
    return two_digits(most);
  }

  int microseconds() {
    const size_t before = rest_.size();
    int number = digits(1, 6);
    for (size_t count = before - rest_.size(); count < 6; ++count) number *= 10;
    while (take('0')) continue;
    return number;
  }

  int seconds_east() {
    const int direction = take('Z') ? 0 : sign();
    if (direction == 0) return 0;
    int seconds = two_digits(23) * 3600;
    if (take(':') || is_at_digit()) seconds += two_digits(59) * 60;
    if (take(':')) seconds += two_digits(59);
    return direction * seconds;
  }

 private:
  [[nodiscard]] bool is_at_digit() const { return !rest_.empty() && absl::ascii_isdigit(rest_.front()); }

  std::string_view rest_;
  bool has_failed_ = false;
};

void append_padded(std::string& out, std::int64_t number, size_t width) {
  out.append(width, '0');
  for (auto digit = out.rbegin(); number != 0; number /= 10) *digit++ = static_cast<char>('0' + number % 10);
}

}  // namespace

std::optional<UtcTime> UtcTime::parse(std::string_view text) {
  const bool is_bc = text.ends_with(" BC");
  TimeScanner scanner{text.substr(0, text.size() - (is_bc ? 3 : 0))};
  const bool is_negative = scanner.sign() < 0;
  const int written_year = scanner.digits(4, 7);
  const int year = is_bc ? 1 - written_year : is_negative ? -written_year : written_year;
  const int month = scanner.two_digits_after('-', 12);
  const int day = scanner.two_digits_after('-', 31);
  int seconds = 0;
  int microsecond = 0;
  if (scanner.take('T') || scanner.take(' ')) {
    seconds = scanner.two_digits(23) * 3600;
    seconds += scanner.two_digits_after(':', 59) * 60;
    if (scanner.take(':')) {
      seconds += scanner.two_digits(59);
      if (scanner.take('.')) microsecond = scanner.microseconds();
    }
    seconds -= scanner.seconds_east();
  }
  const absl::CivilDay date{year, month, day};
  if (!scanner.has_succeeded() || date.month() != month || date.day() != day) return std::nullopt;
  return UtcTime{absl::CivilSecond{date} + seconds, microsecond};
}

void UtcTime::append_iso_date(std::string& out) const {
  const std::int64_t year = second.year();
  if (year >= 0 && year <= 9999) {
    append_padded(out, year, 4);
  } else {
    out += fmt::format("{:+07}", year);
  }
  append_padded(out += '-', second.month(), 2);
  append_padded(out += '-', second.day(), 2);
}

void UtcTime::append_iso(std::string& out) const {
  append_iso_date(out);
  append_padded(out += 'T', second.hour(), 2);
  append_padded(out += ':', second.minute(), 2);
  append_padded(out += ':', second.second(), 2);
  append_padded(out += '.', microsecond / 1000, 3);
  if (microsecond % 1000 != 0) append_padded(out, microsecond % 1000, 3);
  out += 'Z';
}

std::string UtcTime::for_postgres(bool has_time) const {
  const std::int64_t year = second.year();
  std::string text =
      fmt::format("{:04}-{:02}-{:02}", year > 0 ? year : 1 - year, second.month(), second.day());
  if (has_time) {
    text += fmt::format(" {:02}:{:02}:{:02}.{:06}+00", second.hour(), second.minute(), second.second(),
                        microsecond);
  }
  return year > 0 ? text : text + " BC";
}

}  // namespace fanlight::data
