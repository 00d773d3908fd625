#!lua flags=allow-oom
-- Renews an owner and writes the heartbeat that Sidekiq's API reads.
-- KEYS: those of renew, processes, the process, work, workers, signals, then for processed and for
-- failed the total and today's counter.
-- ARGV: owner, timeout in ms, a count of signals that it has handled, those signals; for
-- processed and for failed the total and the part of it known to be counted; a count of words for
-- the process hash, those words, then the work hash's words.
-- Returns what renew does, and the signals sent to the owner.
-- include arguments
-- include renew
local processes, process, signals = KEYS[5], KEYS[6], KEYS[9]
local owner, timeout = read(), read_number()
local sidekiq_ttl, statistics_ttl = math.max(60, math.ceil(timeout / 1000)), 157680000

local renewal = renew(owner, timeout)

-- A signal stays until the next beat confirms it, in case the reply that carried it is lost.
for _ = 1, read_number() do redis.call('LREM', signals, -1, read()) end

-- The process hash remembers what was counted, so a beat whose reply was lost counts nothing twice.
local function count(name, overall, today)
  local total, confirmed = read(), read_number()
  local increase = total - math.max(confirmed, tonumber(redis.call('HGET', process, name) or 0))
  if increase > 0 then
    -- A counter that somebody has spoilt must not stop the heartbeat.
    redis.pcall('INCRBY', overall, increase)
    redis.pcall('INCRBY', today, increase)
    redis.call('EXPIRE', today, statistics_ttl)
    redis.call('HSET', process, name, total)
  end
end
count('processed', KEYS[10], KEYS[11])
count('failed', KEYS[12], KEYS[13])

local word_count = read_number()
local work_start = position + word_count + 1
redis.call('HSET', process, unpack(ARGV, position + 1, work_start - 1))
redis.call('EXPIRE', process, sidekiq_ttl)
redis.call('SADD', processes, owner)

for _, work in ipairs({KEYS[7], KEYS[8]}) do
  redis.call('DEL', work)
  for word = work_start, #ARGV, 2 do redis.call('HSET', work, ARGV[word], ARGV[word + 1]) end
  redis.call('EXPIRE', work, sidekiq_ttl)
end

return {renewal, redis.call('LRANGE', signals, 0, -1)}
