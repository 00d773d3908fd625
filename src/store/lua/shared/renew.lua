-- Extends a holder's life. KEYS begin with: holders, held, recovered, timeouts.
-- Returns what had become of the holder, how many beats Redis has of it, and the time in ms.
-- include clock
-- include registration
local function renew(holder, timeout_ms)
  local holders, held, recovered, timeouts = unpack(KEYS, 1, 4)
  local now, ends = now_ms(), heartbeat_end(holders, holder)
  redis.call('ZADD', holders, now + timeout_ms, holder)
  redis.call('HSET', timeouts, holder, timeout_ms)

  -- A holder that died while the clock was ahead would seem alive until the clock caught up.
  for _, other in ipairs(redis.call('ZRANGE', holders, now + timeout_ms + 1000, '+inf', 'BYSCORE')) do
    local its_timeout = redis.call('HGET', timeouts, other)
    if its_timeout then redis.call('ZADD', holders, 'LT', now + its_timeout, other) end
  end

  local state = 'unknown'
  if ends > 0 then
    state = ends > now and 'alive' or 'overdue'
  elseif redis.call('EXISTS', recovered) == 1 then
    state = 'recovered'
  end
  return {state, redis.call('HINCRBY', held, 'beats', 1), string.format('%.3f', now)}
end
