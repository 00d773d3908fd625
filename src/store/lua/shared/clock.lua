-- Milliseconds on Redis's clock, the one clock that all servers share.
local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + time[2] / 1000
end
