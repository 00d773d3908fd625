#!lua flags=allow-oom
-- Leaves a signal for a process's next beat. KEYS: its signals. ARGV: the signal.
redis.call('LPUSH', KEYS[1], ARGV[1])
return redis.call('EXPIRE', KEYS[1], 60)
