#!lua flags=allow-oom
-- Saves a resumable job's cursor where Sidekiq's iterable jobs keep theirs.
-- KEYS: the job's hash. ARGV: the cursor as JSON, seconds to keep it.
redis.call('HSET', KEYS[1], 'c', ARGV[1])
return redis.call('EXPIRE', KEYS[1], ARGV[2])
