#!lua flags=allow-oom
-- Appends a pulse and forgets the old ones. That bounds the stream, so a full Redis can have it.
-- KEYS: the stream.
-- ARGV: how long a pulse is kept and how long this one spans, both in ms; its counts.
-- include clock
local oldest = string.format('%d', now_ms() - ARGV[1])
redis.call('XADD', KEYS[1], 'MINID', oldest, '*', 'span', ARGV[2], 'counts', ARGV[3])
redis.call('PEXPIRE', KEYS[1], ARGV[1])
