#!lua flags=allow-oom
-- Saves a resumable job's cursor where Sidekiq's iterable jobs keep theirs.
-- KEYS: the job's hash, its in-flight list. ARGV: the cursor as JSON, seconds to keep it.
-- Returns 0 for a save that arrives after the job has been taken from its owner, 2 for a job
-- that has been cancelled, and otherwise 1.
if redis.call('EXISTS', KEYS[2]) == 0 then return 0 end
if redis.call('HGET', KEYS[1], 'cancelled') then return 2 end
redis.call('HSET', KEYS[1], 'c', ARGV[1])
return redis.call('EXPIRE', KEYS[1], ARGV[2])
