#!lua flags=allow-oom
-- Reads the earliest due jobs of a sorted set, and sends the oversized among them to dead.
-- KEYS: the set, dead. ARGV: the time, the most jobs, the bytes after which to stop.
-- Returns the jobs, how many went to dead, whether more are due, and if not, the score of the next
-- job that is due within a second.
-- include clock
-- include oversized
local set, dead = KEYS[1], KEYS[2]
local now, most, byte_budget = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local due = redis.call('ZCOUNT', set, '-inf', now)

-- Sizes are known only after reading, so pages start small and never grow large.
local jobs, buried, bytes, page = {}, 0, 0, 1
while #jobs + buried < math.min(due, most) and bytes < byte_budget do
  local last = math.min(#jobs + page, math.min(due, most) - buried) - 1
  for _, job in ipairs(redis.call('ZRANGE', set, #jobs, last)) do
    if bytes >= byte_budget then break end
    bytes = bytes + #job
    if bury_if_oversized(job, dead) then
      buried = buried + redis.call('ZREM', set, job)
    else
      jobs[#jobs + 1] = job
    end
  end
  page = math.min(2 * page, 16)
end
if #jobs + buried < due then return {jobs, buried, 1, false} end

-- A score comes only with its payload, which is not worth copying on every poll for days.
local soon = redis.call('ZRANGE', set, '(' .. now, now + 1, 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')
return {jobs, buried, 0, soon[2] or false}
