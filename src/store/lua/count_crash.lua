#!lua flags=allow-oom
-- Counts the different jobs of one class that have lately ended a process. KEYS: their set.
-- ARGV: a jid, the most jobs, the window in ms. Returns 1, and empties the set, on reaching the most.
-- include clock
local now = now_ms()
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[3])
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
if redis.call('ZCARD', KEYS[1]) < tonumber(ARGV[2]) then return 0 end
return redis.call('DEL', KEYS[1])
