#!lua flags=allow-oom
-- Makes a page of a class's parked queues due for a try. KEYS: its index. ARGV: a cursor of ZSCAN.
-- Returns the next cursor.
if redis.call('TYPE', KEYS[1]).ok ~= 'zset' then return '0' end
local cursor, page = unpack(redis.call('ZSCAN', KEYS[1], ARGV[1], 'COUNT', 1000))
for word = 1, #page, 2 do redis.call('ZADD', KEYS[1], 0, page[word]) end
return cursor
