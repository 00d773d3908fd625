#!lua
-- Makes the marker permanent. KEYS: the marker. ARGV: "draining" or "retired". It never goes back.
if redis.call('GET', KEYS[1]) ~= 'retired' then redis.call('SET', KEYS[1], ARGV[1]) end
