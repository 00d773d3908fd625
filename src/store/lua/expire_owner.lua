#!lua flags=allow-oom
-- Ends an owner's heartbeat now, if its last beat is old enough. KEYS: owners, timeouts.
-- ARGV: owner, that age in ms. Returns 1 if the heartbeat has ended.
-- include clock
-- include registration
local now, ends = now_ms(), heartbeat_end(KEYS[1], ARGV[1])
if ends <= now then return 1 end
local last_beat = ends - (redis.call('HGET', KEYS[2], ARGV[1]) or 0)
if now - last_beat < tonumber(ARGV[2]) then return 0 end
redis.call('ZADD', KEYS[1], now - 1, ARGV[1])
return 1
