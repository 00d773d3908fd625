#!lua flags=allow-oom
-- Moves jobs from a sorted set to their queues. A job that is no longer there is skipped.
-- KEYS: the set, queues, duplicate count, dead, then any.
-- ARGV: for each queue: its key (0 for unreadable jobs), its name, a count, and that many of
-- (member, new payload, claim).
-- Returns a letter for each job: q queued, d duplicate, x sent to dead, b blocked, - gone.
-- include arguments
-- include clock
-- include deduplication
local source, queues, duplicate_count, dead = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local now, wait_when_blocked = now_ms() / 1000, 5
local results = {}

while has_more() do
  local queue, name, count = read_key(), read(), read_number()
  -- A failed push would lose what was already removed, so the key's type is checked first.
  local kind = queue and redis.call('TYPE', queue).ok
  local usable = kind == 'list' or kind == 'none'
  if usable then redis.call('SADD', queues, name) end

  local payloads = {}
  for _ = 1, count do
    local member, payload, claim = read(), read(), read_claim()
    local result
    if redis.call('ZREM', source, member) == 0 then
      result = '-'
    elseif not queue then
      redis.call('ZADD', dead, now + #results / 1e6, member)
      result = 'x'
    elseif not usable then
      redis.call('ZADD', source, now + wait_when_blocked + #results / 1e6, member)
      result = 'b'
    elseif claim and rival_of(claim, duplicate_count) then
      result = 'd'
    else
      take_key(claim)
      payloads[#payloads + 1] = payload
      result = 'q'
    end
    results[#results + 1] = result
  end
  if #payloads > 0 then redis.call('LPUSH', queue, unpack(payloads)) end
end
return table.concat(results)
