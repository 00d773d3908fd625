#!lua
-- Records a tick and enqueues its job, unless this tick or a later one is already recorded.
-- KEYS: queues, duplicate count, cron ticks, then any. ARGV: entry, tick, then a job or nothing.
-- Returns nil if another server was first, else what push.lua returns for the job.
-- include arguments
-- include deduplication
-- include push
local entry, tick = read(), read()
if tonumber(redis.call('HGET', KEYS[3], entry) or 0) >= tonumber(tick) then return nil end
local rival = has_more() and push_next(KEYS[1], KEYS[2]) or ''
redis.call('HSET', KEYS[3], entry, tick)
return rival
