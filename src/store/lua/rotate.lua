#!lua flags=allow-oom
-- Moves elements one by one from the left end of a list to the right end.
-- KEYS: the list. ARGV: how many, and optionally an element at which to stop.
-- Returns how many it moved.
local list, most, stop = KEYS[1], tonumber(ARGV[1]), ARGV[2]
for moved = 0, most - 1 do
  if stop and redis.call('LINDEX', list, 0) == stop then return moved end
  if not redis.call('LMOVE', list, list, 'LEFT', 'RIGHT') then return moved end
end
return most
