#!lua flags=allow-oom
-- Gives jobs that are still in a sorted set another time.
-- KEYS: the set. ARGV: for each job its member, its new score and its new payload.
-- Returns how many.
local moved = 0
for word = 1, #ARGV, 3 do
  if redis.call('ZREM', KEYS[1], ARGV[word]) == 1 then
    redis.call('ZADD', KEYS[1], ARGV[word + 1], ARGV[word + 2])
    moved = moved + 1
  end
end
return moved
