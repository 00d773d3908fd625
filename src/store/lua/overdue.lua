#!lua flags=no-writes
-- Lists the owners whose heartbeat runs out within some time, the earliest first. KEYS: owners.
-- ARGV: that time in ms, the most to list. Returns each with 1 if it has run out already, or 0.
-- include clock
local now, found = now_ms(), {}
local owners = redis.call('ZRANGE', KEYS[1], '-inf', now + ARGV[1], 'BYSCORE', 'LIMIT', 0, ARGV[2], 'WITHSCORES')
for word = 1, #owners, 2 do found[#found + 1] = {owners[word], tonumber(owners[word + 1]) <= now and 1 or 0} end
return found
