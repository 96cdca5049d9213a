#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <absl/container/inlined_vector.h>
#include <absl/functional/any_invocable.h>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "base/pinned.h"

namespace fanlight::net {

class TlsStream;

// A Pager appends the next page of a long output, such as a replay or a file. It is called when the socket
// has taken the previous page.
enum class PageOutcome : char { more, last, failed };
using Pager = absl::AnyInvocable<PageOutcome(std::string& page)>;

// The memory that this thread holds only so that sockets can write it: its chunks, and what pagers keep.
inline thread_local size_t unread_memory = 0;

// Bytes on their way out, which any number of one thread's sockets may share.
class Chunk : public boost::intrusive_ref_counter<Chunk, boost::thread_unsafe_counter>, Pinned {
 public:
  // Past this size, start another chunk: a socket pins the whole of one that it needs a byte of.
  static constexpr size_t full_size = size_t{256} * 1024;

  Chunk() { recount(); }
  ~Chunk() { unread_memory -= counted_; }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

  template <class Editor>
  void edit(Editor&& editor) {
    editor(bytes_);
    recount();
  }

 private:
  void recount() {
    unread_memory -= counted_;
    counted_ = sizeof(Chunk) + bytes_.capacity();
    unread_memory += counted_;
  }

  std::string bytes_;
  size_t counted_ = 0;
};

using ChunkRef = boost::intrusive_ptr<Chunk>;

// A range of whole frames within a chunk, and the number of channel messages in it. A range may hold part of
// a frame only if its handler sends nothing more once its backlog was dropped.
struct ChunkRange {
  ChunkRef chunk;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  std::uint32_t messages = 0;
};

// What one socket has yet to write: shared ranges, its own bytes and pagers, in one order.
// It holds no memory while it is empty.
class Outbox {
 public:
  enum class Progress : char { drained, partly, blocked, failed };

  void add_shared(ChunkRange range);
  // Queues a copy of `bytes` and then `more`. Together they must form whole frames.
  void add_own(std::string_view bytes, std::string_view more = {});
  void add_pager(Pager pager);

  // Makes gathered writes until nothing is left, the socket is full, or it has had a fair share of the turn.
  // If `tls` is given, the bytes go through that stream to its socket.
  [[nodiscard]] Progress write_to(int socket, TlsStream* tls = nullptr);

  // Forgets everything but the range being written, so that the next bytes start on a frame's boundary.
  void abandon();

  [[nodiscard]] bool is_empty() const { return parts_.empty(); }
  [[nodiscard]] size_t bytes() const { return bytes_; }
  [[nodiscard]] size_t messages() const { return messages_; }

  // Whether more than `limit` bytes wait. A pager's current page does not count, since the reader has not
  // fallen behind by it.
  [[nodiscard]] bool is_behind_by_more_than(size_t limit) const;

  // Whether so many answers wait that the peer's next request should too.
  [[nodiscard]] bool is_behind_with_answers() const { return pagers_ > 0 || own_bytes_ > Chunk::full_size; }

 private:
  // Adds a Part's own size to `unread_memory`. A queue entry takes more memory than a small shared message.
  struct Counted {
    Counted() { unread_memory += 2 * sizeof(Part); }
    Counted(Counted&& /*other*/) noexcept : Counted{} {}
    Counted& operator=(Counted&& /*other*/) noexcept { return *this; }
    ~Counted() { unread_memory -= 2 * sizeof(Part); }
  };

  struct Part {
    ChunkRange range;
    bool is_own = false;
    bool is_page = false;
    Counted counted;
    std::unique_ptr<Pager> pager;
  };

  void push(Part part);
  [[nodiscard]] bool turn_page(Part& part);
  void consume(size_t count);

  absl::InlinedVector<Part, 1> parts_;
  size_t bytes_ = 0;
  size_t own_bytes_ = 0;
  std::uint32_t messages_ = 0;
  std::uint32_t pagers_ = 0;
};

}  // namespace fanlight::net
