#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <absl/time/civil_time.h>

#include "base/time.h"

namespace fanlight::data {

// A date or a time in UTC, over PostgreSQL's whole range. The year 0 is 1 BC.
struct UtcTime {
  absl::CivilSecond second;
  int microsecond = 0;

  // Reads ISO 8601 and PostgreSQL's ISO style. No zone means UTC. Returns nullopt if the time is finer than a
  // microsecond.
  [[nodiscard]] static std::optional<UtcTime> parse(std::string_view text);

  [[nodiscard]] static UtcTime of(WallTime time) {
    const auto day = std::chrono::floor<std::chrono::days>(time);
    const std::chrono::year_month_day date{day};
    const std::chrono::hh_mm_ss clock{time - day};
    return {absl::CivilSecond{int{date.year()}, unsigned{date.month()}, unsigned{date.day()},
                              clock.hours().count(), clock.minutes().count(), clock.seconds().count()},
            static_cast<int>(clock.subseconds() / 1us)};
  }

  [[nodiscard]] bool is_midnight() const { return microsecond == 0 && second == absl::CivilDay{second}; }

  // Append the ISO 8601 form that JavaScript writes and reads, with microseconds if there are any.
  void append_iso_date(std::string& out) const;
  void append_iso(std::string& out) const;

  // Text that PostgreSQL reads as this time whatever the session's settings are.
  [[nodiscard]] std::string for_postgres(bool has_time) const;
};

}  // namespace fanlight::data
