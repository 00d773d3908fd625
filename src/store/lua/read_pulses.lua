#!lua flags=no-writes
-- KEYS: the stream.
-- ARGV: how far to look back, in ms.
-- Returns the time in ms, on the clock that numbered the pulses, and the pulses.
-- include clock
local now = now_ms()
return {now, redis.call('XRANGE', KEYS[1], string.format('%d', now - ARGV[1]), '+')}
