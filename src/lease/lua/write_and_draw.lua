#!lua
-- Takes a lease if it is free, and draws its fencing token.
-- KEYS: the lease, the counter, the marker. ARGV: UUID, milliseconds.
-- Returns nil if it is held, the token and the marker if there is one, or else the bare token.
-- include token
if not redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then return false end
local token, marker = next_token(KEYS[2], 0), redis.call('GET', KEYS[3])
return marker and {token, marker} or token
