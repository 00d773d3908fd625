#!lua flags=no-writes
-- Lists the owners whose heartbeat has run out. KEYS: owners. ARGV: the most to list.
-- include clock
return redis.call('ZRANGE', KEYS[1], '-inf', now_ms(), 'BYSCORE', 'LIMIT', 0, ARGV[1])
