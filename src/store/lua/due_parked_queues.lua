#!lua flags=no-writes
-- Lists the parked queues of a class that are due for a try. KEYS: its index, then the parked
-- queues whose names are known without it. ARGV: the most to list, then those names.
-- include clock
-- include recheck
local index, now = KEYS[1], now_ms()
if redis.call('TYPE', index).ok ~= 'zset' then
  local found = {}
  for key = 2, #KEYS do
    if redis.call('EXISTS', KEYS[key]) == 1 then found[#found + 1] = ARGV[key] end
  end
  return found
end
local due = redis.call('ZRANGE', index, '-inf', now, 'BYSCORE', 'LIMIT', 0, ARGV[1])
-- A later time than any that is given out now was written while the clock was ahead.
local latest = now + recheck_ms(index) + 1000
for _, name in ipairs(redis.call('ZRANGE', index, latest, '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[1] - #due)) do
  due[#due + 1] = name
end
return due
