#!lua flags=allow-oom
-- Tells the servers of a cancel.
-- KEYS: the cancels, the controls' version. ARGV: jid, its partition.
-- Returns the new version.
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return redis.call('INCR', KEYS[2])
