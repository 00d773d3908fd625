#!lua flags=allow-oom
-- Lets the servers forget some cancels.
-- KEYS: the cancels, the controls' version. ARGV: jids.
if redis.call('HDEL', KEYS[1], unpack(ARGV)) > 0 then redis.call('INCR', KEYS[2]) end
