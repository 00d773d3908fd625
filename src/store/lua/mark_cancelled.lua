#!lua flags=allow-oom
-- Marks a job as Sidekiq's `cancel!` does.
-- KEYS: the hash of the job's cursor. ARGV: seconds to keep it.
-- include clock
redis.call('HSET', KEYS[1], 'cancelled', math.floor(now_ms() / 1000))
return redis.call('EXPIRE', KEYS[1], ARGV[1])
