#!lua
-- Draws a fencing token, and may extend the marker and then read a lease.
-- KEYS: the counter, the marker, and perhaps a lease. ARGV: the least token, the marker's
-- milliseconds or 0. Returns the token, the marker and that lease's UUID.
-- include marker
-- include token
if ARGV[2] ~= '0' then extend_marker(KEYS[2], ARGV[2]) end
local token = next_token(KEYS[1], tonumber(ARGV[1]))
return {token, redis.call('GET', KEYS[2]), KEYS[3] and redis.call('GET', KEYS[3]) or false}
