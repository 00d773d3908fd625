#!lua flags=no-writes
-- Lists the holders whose heartbeat has run out. KEYS: holders. ARGV: the most to list.
-- include clock
return redis.call('ZRANGE', KEYS[1], '-inf', now_ms(), 'BYSCORE', 'LIMIT', 0, ARGV[1])
