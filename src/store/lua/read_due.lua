#!lua flags=allow-oom
-- Reads the earliest due jobs of a sorted set. An oversized one goes to dead instead.
-- KEYS: the set, dead. ARGV: the most jobs, the bytes after which to stop.
-- Returns the jobs, how many went to dead, whether more are due, the time in seconds, and the score
-- of the next job that is due within a second, if no more are due now.
-- include bury
-- include page
local set, dead = KEYS[1], KEYS[2]
local now = string.format('%.6f', now_ms() / 1000)
local due = redis.call('ZCOUNT', set, '-inf', now)

local function by_rank(skip, count) return redis.call('ZRANGE', set, skip, skip + count - 1) end
local jobs = read_page(by_rank, 1, math.min(due, ARGV[1]), tonumber(ARGV[2]))
if #jobs > 0 and bury_if_oversized(jobs[#jobs], dead) then
  return {jobs, redis.call('ZREM', set, table.remove(jobs)), 1, now, false}
end
if #jobs < due then return {jobs, 0, 1, now, false} end

-- A score comes only with its payload, which is not worth copying on every poll for days.
local soon = redis.call('ZRANGE', set, '(' .. now, now + 1, 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')
return {jobs, 0, 0, now, soon[2] or false}
