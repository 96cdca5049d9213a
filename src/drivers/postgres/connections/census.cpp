#include "drivers/postgres/connections/census.h"

#include <algorithm>

#include "base/text.h"

namespace fanlight::postgres {

// Any login may see the database and the user of each backend. A superuser is bound only by max_connections,
// but leaves the reserved connections alone like the others.
Statement Census::statement() {
  return {R"(
  select name, most, greatest(most - used, 0)
  from (select pg_catalog.count(*) as of_all,
          pg_catalog.count(*) filter (where usename = session_user) as of_login,
          pg_catalog.count(*) filter (where datname = pg_catalog.current_database()) as of_database
        from pg_catalog.pg_stat_activity where datid is not null and usesysid is not null) counts,
    pg_catalog.pg_roles, pg_catalog.pg_database,
    lateral (values
      ('max_connections', pg_catalog.current_setting('max_connections')::int
         - pg_catalog.current_setting('superuser_reserved_connections')::int
         - coalesce(pg_catalog.current_setting('reserved_connections', true)::int, 0), of_all),
      ('the connection limit of the login', case when not rolsuper then rolconnlimit end, of_login),
      ('the connection limit of the database', case when not rolsuper then datconnlimit end, of_database)
    ) limits (name, most, used)
  where rolname = session_user and datname = pg_catalog.current_database() and most >= 0)"};
}

Census Census::read(const Rows& rows) {
  Census tightest;
  for (int row = 0; row < rows.size(); ++row) {
    Census each{std::string{rows.text(row, 0)}, parse_number<size_t>(rows.text(row, 1)).value_or(0),
                parse_number<size_t>(rows.text(row, 2)).value_or(0)};
    if (row == 0 || each.free + tightest.spare() < tightest.free + each.spare()) tightest = std::move(each);
  }
  return tightest;
}

size_t Census::spare() const { return std::min<size_t>(limit / 3, 10); }

size_t Census::share(size_t ours) const {
  return std::max(ours + free, needed_connections + spare()) - spare();
}

}  // namespace fanlight::postgres
