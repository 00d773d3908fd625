#!lua
-- Takes a lease if it is free. KEYS: the lease. ARGV: UUID, milliseconds.
-- Returns 1 if the lease now has this UUID, which it may have had through another address.
local holder = redis.call('SET', KEYS[1], ARGV[1], 'NX', 'GET', 'PX', ARGV[2])
return not holder or holder == ARGV[1]
