#pragma once

#include <string>
#include <string_view>

#include <fmt/core.h>

// Rails, Django and Prisma keep UTC in a `timestamp` column, and plain SQL keeps the database's local time.
// A wrong guess would move the moment at which a policy, a channel rule or the account query changes its
// answer by hours. So where the two differ, none of them runs until database.time_zone says which it is.
namespace fanlight::postgres {

// An SQL condition: that the session's time zone is UTC, in both winter and summer.
inline constexpr std::string_view session_is_in_utc =
    "('2020-01-01'::timestamptz = '2020-01-01Z' and '2020-07-01'::timestamptz = '2020-07-01Z')";

[[nodiscard]] inline std::string unknown_zone_advice(std::string_view column) {
  return fmt::format(
      R"(the database's zone is not UTC, and {} is a timestamp without one: set database.time_zone )"
      R"(to the zone that it holds, which is "UTC" for Rails, Django, Prisma and most Laravel apps)",
      column);
}

}  // namespace fanlight::postgres
