#!lua flags=no-writes
-- The first score after a time, without the payload that would come with it.
-- KEYS: a sorted set. ARGV: the time.
return redis.call('ZRANGE', KEYS[1], '(' .. ARGV[1], '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')[2]
