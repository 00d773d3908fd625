-- Extends an owner's life. KEYS begin with: owners, owned, recovered, timeouts.
-- Returns what had become of the owner, how many beats Redis has of it, and the time in ms.
-- include clock
-- include registration
local function renew(owner, timeout_ms)
  local owners, owned, recovered, timeouts = unpack(KEYS, 1, 4)
  local now, ends = now_ms(), heartbeat_end(owners, owner)
  redis.call('ZADD', owners, now + timeout_ms, owner)
  redis.call('HSET', timeouts, owner, timeout_ms)

  -- An owner that died while the clock was ahead would seem alive until the clock caught up.
  for _, other in ipairs(redis.call('ZRANGE', owners, now + timeout_ms + 1000, '+inf', 'BYSCORE')) do
    local its_timeout = redis.call('HGET', timeouts, other)
    if its_timeout then redis.call('ZADD', owners, 'LT', now + its_timeout, other) end
  end

  local state = 'unknown'
  if ends > 0 then
    state = ends > now and 'alive' or 'overdue'
  elseif redis.call('EXISTS', recovered) == 1 then
    state = 'recovered'
  end
  return {state, redis.call('HINCRBY', owned, 'beats', 1), string.format('%.3f', now)}
end
