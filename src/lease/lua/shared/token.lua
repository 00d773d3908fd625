-- The next fencing token: at least `floor`, and above the last one. It follows the clock, in
-- microseconds, so that it goes on growing after Redis has lost data.
local function next_token(counter, floor)
  local time = redis.call('TIME')
  local now = time[1] .. string.sub('00000' .. time[2], -6)
  local token = math.max((tonumber(redis.call('SET', counter, now, 'GET')) or 0) + 1, floor)
  now = tonumber(now)
  if token <= now then return now end
  redis.call('SET', counter, string.format('%.0f', token))
  return token
end
