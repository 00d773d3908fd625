#!lua flags=allow-oom
-- Removes the oldest of the dead jobs that are past a limit, a bounded number at a time.
-- KEYS: dead. ARGV: the seconds to keep a job, how many to keep, the most to remove.
-- Returns how many it removed.
-- include clock
local too_old = redis.call('ZCOUNT', KEYS[1], '-inf', now_ms() / 1000 - ARGV[1])
local too_many = redis.call('ZCARD', KEYS[1]) - tonumber(ARGV[2])
local count = math.min(math.max(too_old, too_many), tonumber(ARGV[3]))
return count > 0 and redis.call('ZREMRANGEBYRANK', KEYS[1], 0, count - 1) or 0
