-- Extends a holder's life. Returns 1 if it was alive until now, else 0.
local function renew(holders, holder, timeout_ms)
  local now = now_ms()
  local was_alive = tonumber(redis.call('ZSCORE', holders, holder) or 0) > now
  redis.call('ZADD', holders, now + timeout_ms, holder)
  return was_alive and 1 or 0
end
