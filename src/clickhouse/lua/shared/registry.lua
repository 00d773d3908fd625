-- KEYS: the sorted set of running writers, scored by their expiry in epoch seconds; the hash of
-- their owners.
local writers, owners = KEYS[1], KEYS[2]
local time = redis.call('TIME')
local now = time[1] + time[2] / 1000000

local function is_live(member)
  return (tonumber(redis.call('ZSCORE', writers, member)) or 0) > now
end

local function extend(member, milliseconds)
  redis.call('ZADD', writers, string.format('%.3f', now + milliseconds / 1000), member)
end
