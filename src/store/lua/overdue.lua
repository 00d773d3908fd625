#!lua flags=no-writes
-- Lists the members of a sorted set whose time has come. KEYS: the set. ARGV: the most to list.
-- include clock
return redis.call('ZRANGE', KEYS[1], '-inf', now_ms(), 'BYSCORE', 'LIMIT', 0, ARGV[1])
