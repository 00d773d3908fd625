#!lua flags=allow-oom
-- Sets fields of a registered owner. KEYS: owners, owned.
-- ARGV: owner, the ms within which its heartbeat is to end or 0, then fields and their values.
-- Returns nil if the owner is not registered.
-- include clock
-- include registration
if not is_registered(KEYS[1], ARGV[1]) then return nil end
if ARGV[2] ~= '0' then redis.call('ZADD', KEYS[1], 'LT', now_ms() + ARGV[2], ARGV[1]) end
return redis.call('HSET', KEYS[2], unpack(ARGV, 3))
