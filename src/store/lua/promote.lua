#!lua flags=allow-oom
-- Moves jobs from a sorted set to their queues. A job that is no longer there is skipped.
-- KEYS: the set, queues, duplicate count, dead, then any.
-- ARGV: for each queue: its key (0 for unreadable jobs), its name, a count, and that many of
-- (member, new payload, claim, and with a claim its effects if it is dropped).
-- Returns a letter for each job: q queued, d duplicate, x sent to dead, b blocked, - gone.
-- include bury
-- include effects
local source, queues, duplicate_count, dead = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local now, wait_when_blocked = now_ms() / 1000, 5
local results = {}

-- The members that have left the set and have no other place yet, and what each is to become.
local members, payloads

local function promote_next(queue, is_usable)
  local member, payload, claim = read(), read(), read_claim()
  local effects = claim and read_effects()
  if redis.call('ZREM', source, member) == 0 then return '-' end
  members[#members + 1] = member
  local result, order = 'q', #results / 1e6
  if not queue then
    bury(member, dead, now + order)
    result = 'x'
  elseif not is_usable then
    redis.call('ZADD', source, now + wait_when_blocked + order, member)
    result = 'b'
  elseif claim and rival_of(claim, duplicate_count) then
    apply_effects(effects)
    result = 'd'
  else
    take_key(claim)
  end
  if result == 'q' then payloads[#payloads + 1] = payload else members[#members] = nil end
  return result
end

local function promote_group()
  local queue, name, count = read_key(), read(), read_number()
  local is_usable = queue and has_type(queue, 'list')
  if is_usable then redis.call('SADD', queues, name) end
  for _ = 1, count do results[#results + 1] = promote_next(queue, is_usable) end
  if #payloads > 0 then redis.call('LPUSH', queue, unpack(payloads)) end
end

while has_more() do
  members, payloads = {}, {}
  local succeeded, failure = pcall(promote_group)
  if not succeeded then
    -- Redis does not undo a script that fails.
    for order, member in ipairs(members) do redis.call('ZADD', source, now - 1 + order / 1e6, member) end
    return redis.error_reply(type(failure) == 'table' and failure.err or failure)
  end
end
return table.concat(results)
