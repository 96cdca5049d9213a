#include "net/sockets/outbox.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "net/tls/tls.h"

namespace fanlight::net {
namespace {

constexpr int max_writes_in_a_row = 16;

ssize_t send_gathered(int socket, iovec* pieces, size_t count) {
  if (count == 1) return ::send(socket, pieces->iov_base, pieces->iov_len, MSG_NOSIGNAL);
  const msghdr message{.msg_iov = pieces, .msg_iovlen = count};
  return ::sendmsg(socket, &message, MSG_NOSIGNAL);
}

}  // namespace

void Outbox::push(Part part) {
  const size_t size = part.range.end - part.range.begin;
  bytes_ += size;
  if (part.is_own) own_bytes_ += size;
  if (part.pager) ++pagers_;
  messages_ += part.range.messages;
  parts_.push_back(std::move(part));
}

void Outbox::add_shared(ChunkRange range) { push({.range = std::move(range)}); }

void Outbox::add_own(std::string_view bytes, std::string_view more) {
  if (parts_.empty() || !parts_.back().is_own || parts_.back().range.end >= Chunk::full_size) {
    push({.range = {.chunk = new Chunk}, .is_own = true});
  }
  ChunkRange& range = parts_.back().range;
  const size_t size = bytes.size() + more.size();
  range.chunk->edit([&](std::string& own) {
    own.reserve(own.size() + size);
    own.append(bytes).append(more);
  });
  range.end += size;
  bytes_ += size;
  own_bytes_ += size;
}

void Outbox::add_pager(Pager pager) {
  push({.range = {.chunk = new Chunk}, .is_page = true, .pager = std::make_unique<Pager>(std::move(pager))});
}

bool Outbox::turn_page(Part& part) {
  PageOutcome outcome{};
  part.range.chunk->edit([&](std::string& page) {
    page.clear();
    outcome = (*part.pager)(page);
  });
  part.range.begin = 0;
  part.range.end = part.range.chunk->bytes().size();
  bytes_ += part.range.end;
  if (outcome != PageOutcome::more) {
    part.pager.reset();
    --pagers_;
  }
  return outcome != PageOutcome::failed;
}

Outbox::Progress Outbox::write_to(int socket, TlsStream* tls) {
  Progress progress = Progress::blocked;
  for (int writes = 0; writes < max_writes_in_a_row && !parts_.empty(); ++writes) {
    std::array<iovec, IOV_MAX> pieces;
    size_t count = 0;
    size_t offered = 0;
    for (Part& part : parts_) {
      const ChunkRange& range = part.range;
      if (part.pager && range.begin == range.end && !turn_page(part)) return Progress::failed;
      pieces[count++] = {const_cast<char*>(range.chunk->bytes().data()) + range.begin,
                         range.end - range.begin};
      offered += range.end - range.begin;
      if (part.pager || count == pieces.size()) break;
    }
    const ssize_t taken =
        tls != nullptr ? tls->send({pieces.data(), count}) : send_gathered(socket, pieces.data(), count);
    if (taken < 0) return errno == EAGAIN || errno == EINTR ? progress : Progress::failed;
    consume(taken);
    progress = Progress::partly;
    if (static_cast<size_t>(taken) < offered || (tls != nullptr && tls->has_unsent())) break;
  }
  return parts_.empty() ? Progress::drained : progress;
}

void Outbox::consume(size_t count) {
  bytes_ -= count;
  auto* part = parts_.begin();
  for (; part != parts_.end(); ++part) {
    const size_t taken = std::min<size_t>(count, part->range.end - part->range.begin);
    part->range.begin += taken;
    count -= taken;
    if (part->is_own) own_bytes_ -= taken;
    if (part->range.begin < part->range.end || part->pager) break;
    messages_ -= part->range.messages;
  }
  if (part == parts_.end()) {
    parts_.clear();
  } else {
    parts_.erase(parts_.begin(), part);
  }
}

bool Outbox::is_behind_by_more_than(size_t limit) const {
  if (bytes_ <= limit) return false;
  const auto* page = std::ranges::find(parts_, true, &Part::is_page);
  return page == parts_.end() || bytes_ - (page->range.end - page->range.begin) > limit;
}

void Outbox::abandon() {
  if (parts_.empty()) return;
  Part current{.range = std::move(parts_.front().range)};
  *this = {};
  push(std::move(current));
}

}  // namespace fanlight::net
