#include "protocols/pusher/announcer.h"

#include "base/json/json_writer.h"
#include "protocols/pusher/apps.h"

namespace fanlight::protocols::pusher {

Announcer::Announcer(net::Loop& loop, channels::Hub& hub, Apps& apps) : loop_{loop}, hub_{hub}, apps_{apps} {
  apps_.add(*this);
}

Announcer::~Announcer() { apps_.remove(*this); }

bool Announcer::watch(const UserKey& user, Watcher& watcher) {
  watchers_[user].insert(&watcher);
  return apps_.is_online(user);
}

void Announcer::unwatch(const UserKey& user, Watcher& watcher) {
  const auto entry = watchers_.find(user);
  entry->second.erase(&watcher);
  if (entry->second.empty()) watchers_.erase(entry);
}

void Announcer::post_count(const channels::ChannelId& channel, size_t count) {
  loop_.post([this, channel, count] { counts_.note(channel, count); });
}

void Announcer::post_status(const UserKey& user, bool is_online) {
  loop_.post([this, user, is_online] {
    const auto entry = watchers_.find(user);
    if (entry == watchers_.end()) return;
    for (Watcher* watcher : entry->second) watcher->on_watched(user.second, is_online);
  });
}

void Announcer::announce_count(const channels::ChannelId& channel, size_t count) {
  hub_.tell_readers({.channel = channel,
                     .data = json_string(json_object("subscription_count", count)),
                     .event = "pusher_internal:subscription_count"});
}

}  // namespace fanlight::protocols::pusher
