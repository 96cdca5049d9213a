#pragma once

#include <string_view>

namespace fanlight::channels {

// What the Redis store runs inside Redis. See redis_script(), and RedisClusterStore for the calls' other
// side.
//
// A channel is one hash, so that an eviction takes all of it or nothing. The field `state` has its epoch and
// counts, and each chunk has two fields that are named by its first number: `m…` describes it, and `d…` is
// its text. The sorted set `due` says when to look at a channel next; that is also when its size enters the
// total. The sorted set `lives` has every channel by the time at which it is forgotten.
inline constexpr std::string_view redis_cluster_functions = R"(
local prefix, fresh_epoch, grace = text(), text(), number()
local due, stocked, sizes, lives = prefix .. 'due', prefix .. 'stocked', prefix .. 'sizes', prefix .. 'lives'

-- What a channel may hold for the sake of readers that are behind.
local max_surplus = 16 * 1024 * 1024

local function key_of(name) return prefix .. 'channel:' .. name end
local function field(kind, seq) return string.format('%s%d', kind, seq) end

local function find(key)
  local packed = redis.call('HGET', key, 'state')
  local channel = packed and cmsgpack.unpack(packed)
  if channel and channel.home == home then return channel end
  if channel then redis.call('UNLINK', key) end
end

local function find_or_make(key)
  return find(key) or {home = home, epoch = fresh_epoch, first = 1, last = 0, bytes = 0, kept = 0, lapses = 0}
end

local function save(name, channel, lapses)
  local key = key_of(name)
  channel.lapses = lapses or channel.lapses
  redis.call('HSET', key, 'state', cmsgpack.pack(channel))
  if not lapses then return end
  redis.call('PEXPIREAT', key, field('', lapses))
  redis.call('ZADD', lives, lapses, name)
end

-- Nothing if none is needed. A channel is given half as long again as it is owed, so that this is the rule.
local function renewal(channel, life) return channel.lapses < now + life and now + math.floor(life * 1.5) or nil end

-- Its count of messages, size and time, and the channel's bytes up to its end.
local function describe(key, first) return cmsgpack.unpack(redis.call('HGET', key, field('m', first))) end

local function trim(key, channel)
  while channel.first <= channel.last do
    local count, size, stored, offset = describe(key, channel.first)
    local later = channel.bytes - offset
    local is_history = channel.last - (channel.first + count - 1) < channel.max_count
      and stored > now - channel.max_age and later < channel.max_bytes
    if is_history or (stored > now - grace and later < channel.max_bytes + max_surplus) then return end
    redis.call('HDEL', key, field('m', channel.first), field('d', channel.first))
    channel.first, channel.kept = channel.first + count, channel.kept - size
  end
end

local function schedule(name, channel, moment)
  channel.review = moment
  redis.call('ZADD', due, moment, name)
end

-- Fails on a replica, or if Redis is out of memory.
function calls.open() return redis.call('SET', prefix .. 'probe', '', 'PX', 1) end

-- Answers with each channel's epoch and last number.
function calls.append()
  local topics, writer, batch, may_repeat = text(), text(), number(), number() == 1
  local writer_key = prefix .. 'writer:' .. writer
  local packed = redis.call('GET', writer_key)
  if packed then
    local last_batch, outcome = cmsgpack.unpack(packed)
    if last_batch >= batch then return last_batch == batch and outcome or {} end
  end
  -- Redis refuses only a script's first write for lack of memory, so the batch is stored whole or not at all.
  redis.call('SET', writer_key, packed or cmsgpack.pack(0, {}), 'EX', 86400)
  local outcome = {}
  while has_more() do
    local name = text()
    local key = key_of(name)
    local channel = find_or_make(key)
    if may_repeat and channel.begun_by ~= writer then
      redis.call('UNLINK', key)
      channel = find_or_make(key)
      channel.begun_by = writer
    end
    channel.max_count, channel.max_age, channel.max_bytes, channel.published = number(), number(), number(), now
    local life = number()
    for _ = 1, number() do
      local count, body, first = number(), text(), channel.last + 1
      channel.last, channel.bytes, channel.kept = channel.last + count, channel.bytes + #body, channel.kept + #body
      redis.call('HSET', key, field('m', first), cmsgpack.pack(count, #body, now, channel.bytes), field('d', first), body)
      redis.call('PUBLISH', topics .. name, string.format('%s %s %d ', writer, channel.epoch, first) .. body)
    end
    if channel.kept > channel.max_bytes + max_surplus then trim(key, channel) end
    if not channel.review or channel.review > now + grace or channel.review < now - grace then
      schedule(name, channel, now + grace)
    end
    save(name, channel, renewal(channel, life))
    outcome[#outcome + 1] = channel.epoch
    outcome[#outcome + 1] = channel.last
  end
  redis.call('SET', writer_key, cmsgpack.pack(batch, outcome), 'EX', 86400)
  return outcome
end

-- Answers each query with the epoch, the last number, and each chunk's first number, later bytes and text. The
-- first chunk may hold little or nothing that is wanted, so it does not count towards the page's limits.
function calls.read()
  local page_bytes, pages = number(), {}
  while has_more() do
    local name = text()
    local key = key_of(name)
    local max_count, max_age, max_bytes, life = number(), number(), number(), number()
    local after, wanted, room = number(), number(), page_bytes
    local channel = find_or_make(key)
    local lapses = renewal(channel, life)
    if lapses then save(name, channel, lapses) end
    local page = {channel.epoch, channel.last}
    local first = math.max(after + 1, channel.last - max_count + 1, channel.first)
    if wanted > 0 and first <= channel.last then
      while first > channel.first and redis.call('HEXISTS', key, field('m', first)) == 0 do first = first - 1 end
    end
    while wanted > 0 and room > 0 and first <= channel.last do
      local count, size, stored, offset = describe(key, first)
      if stored > now - max_age and channel.bytes - offset < max_bytes then
        if #page > 2 then wanted, room = wanted - count, room - size end
        page[#page + 1] = first
        page[#page + 1] = channel.bytes - offset
        page[#page + 1] = redis.call('HGET', key, field('d', first))
      end
      first = first + count
    end
    pages[#pages + 1] = page
  end
  return pages
end

-- Answers with what the channel still holds. No channel's name has a lone *, which stands for the total.
local function review(name, is_evicted)
  redis.call('ZREM', due, name)
  local key = key_of(name)
  local channel = find(key)
  local kept = 0
  if channel and channel.published then
    if is_evicted then channel.max_count = 0 end
    trim(key, channel)
    kept, channel.review = channel.kept, nil
    if kept > 0 then
      local surplus_ends = channel.published + grace
      local shrinks = surplus_ends > now and surplus_ends or channel.published + channel.max_age
      schedule(name, channel, math.min(shrinks, channel.lapses + 1))
      redis.call('ZADD', stocked, channel.published, name)
    end
    save(name, channel)
  end
  redis.call('HINCRBY', sizes, '*', field('', kept - (redis.call('HGET', sizes, name) or 0)))
  if kept > 0 then
    redis.call('HSET', sizes, name, kept)
  else
    redis.call('HDEL', sizes, name)
    redis.call('ZREM', stocked, name)
  end
  return kept
end

-- Of the channels beyond the cap. Answers whether more are due. Its first write is one that a full Redis takes.
local function shorten_lives(cap, lease, at_a_time)
  redis.call('ZREMRANGEBYSCORE', lives, '-inf', now)
  local later = field('(', now + lease)
  local excess = redis.call('ZCOUNT', lives, later, '+inf') - cap
  if excess <= 0 then return false end
  for _, name in ipairs(redis.call('ZRANGEBYSCORE', lives, later, '+inf', 'LIMIT', 0, math.min(excess, at_a_time))) do
    local channel = find(key_of(name))
    if channel then
      if channel.review and channel.review > now + lease then schedule(name, channel, now + lease + 1) end
      save(name, channel, now + lease)
    else
      redis.call('ZREM', lives, name)
    end
  end
  return excess > at_a_time
end

-- Answers with 1 if more is due.
function calls.sweep()
  local topics, at_a_time, max_total, max_channels, lease = text(), number(), number(), number(), number()
  local nodes = math.max(redis.call('PUBSUB', 'NUMSUB', topics)[2], 1)
  local is_crowded = shorten_lives(max_channels * nodes, lease, at_a_time)
  local names = redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, at_a_time)
  for _, name in ipairs(names) do review(name) end
  if redis.call('EXISTS', stocked) == 0 then redis.call('UNLINK', sizes) end
  for _ = 1, at_a_time do
    local quietest = tonumber(redis.call('HGET', sizes, '*') or 0) > max_total and redis.call('ZRANGE', stocked, 0, 0)[1]
    if not quietest or review(quietest, true) > 0 then return (is_crowded or #names == at_a_time) and 1 or 0 end
  end
  return 1
end)";

}  // namespace fanlight::channels
