#!lua flags=allow-oom
-- Sets the number of a queue's shards, and remembers the highest.
-- KEYS: the counts. ARGV: the number.
local ever = math.max(tonumber(ARGV[1]), tonumber(redis.call('HGET', KEYS[1], 'ever') or 1))
return redis.call('HSET', KEYS[1], 'in_use', ARGV[1], 'ever', ever)
