#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/capture/commit_builder.h"

namespace fanlight::data {

// A position in the WAL.
using Lsn = std::uint64_t;

// Turns the messages of a replication stream (pgoutput, version 1) into commits. It does no I/O.
class PgoutputDecoder {
 public:
  struct Outcome {
    bool is_malformed = false;
    bool wants_reply = false;
    std::optional<Commit> commit;
  };

  // Borrows the routes, which may change between messages.
  explicit PgoutputDecoder(const ChangeRoutes& routes) : routes_{routes} {}

  [[nodiscard]] Outcome take(std::string_view message);

  // Every transaction whose commit ends at or before this position has been returned by take().
  [[nodiscard]] Lsn position() const { return position_; }

  // The message that confirms position() to the server. With `wants_reply` it also asks for the server's
  // position.
  [[nodiscard]] std::string confirmation(bool wants_reply) const;

 private:
  class Reader;

  std::optional<Commit> take_data(Reader& reader);
  void take_relation(Reader& reader);
  void take_row(char action, Reader& reader);
  void take_truncation(Reader& reader);
  std::optional<std::string> read_key(Reader& reader, postgres::Oid relation, const ChangeRoute& route);

  const ChangeRoutes& routes_;
  std::map<postgres::Oid, std::vector<std::string>> columns_;
  CommitBuilder builder_;
  std::uint32_t transaction_ = 0;
  Lsn position_ = 0;
};

}  // namespace fanlight::data
