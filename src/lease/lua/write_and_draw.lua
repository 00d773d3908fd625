#!lua
-- Takes a lease if it is free, and draws its fencing token.
-- KEYS: the lease, the counter, the marker. ARGV: UUID, milliseconds.
-- Returns nil if it is held, or the token and the marker.
-- include token
if not redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then return false end
return {next_token(KEYS[2], 0), redis.call('GET', KEYS[3])}
