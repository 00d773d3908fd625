#!lua
-- Begins the import of a file, unless one is under way or has finished. One that was asked for
-- `again` replaces that, except if it is itself such an import and has not finished.
-- KEYS: the file's record. ARGV: a name for a new run, whether it is `again`, seconds to keep it.
-- Returns the name of the run, and whether it has finished.
local record = KEYS[1]
local run, again, finished = unpack(redis.call('HMGET', record, 'run', 'again', 'finished'))
if run and (ARGV[2] == '0' or again == '1' and not finished) then return {run, finished and 1 or 0} end
redis.call('DEL', record)
redis.call('HSET', record, 'run', ARGV[1], 'again', ARGV[2])
redis.call('EXPIRE', record, ARGV[3])
return {ARGV[1], 0}
