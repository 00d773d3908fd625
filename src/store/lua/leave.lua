#!lua flags=allow-oom
-- Removes a process from Sidekiq's list and, if it holds no jobs, from the holders.
-- KEYS: holders, held, processes, its four Sidekiq keys, then the slot hashes that it is in.
-- ARGV: holder; "dead" if another server is removing it, else the milliseconds after which jobs
-- that it leaves behind may run again; then its field in each slot hash.
-- Returns 1 if it is gone.
-- include clock
local holders, held, processes = KEYS[1], KEYS[2], KEYS[3]
local holder, mode = ARGV[1], ARGV[2]
if mode == 'dead' and tonumber(redis.call('ZSCORE', holders, holder) or 0) > now_ms() then
  return 0
end

redis.call('SREM', processes, holder)
redis.call('DEL', KEYS[4], KEYS[5], KEYS[6], KEYS[7])

local slot_count = 0
for _, field in ipairs(redis.call('HKEYS', held)) do
  if field:sub(1, 6) == 'slots ' then slot_count = slot_count + 1 end
  if tonumber(field) then
    if mode ~= 'dead' then
      redis.call('HSET', held, 'orderly', 1)
      redis.call('ZADD', holders, now_ms() + mode, holder)
    end
    return 0
  end
end

-- It has taken a slot since the caller looked.
if slot_count > #KEYS - 7 then return 0 end
for slots = 8, #KEYS do redis.call('HDEL', KEYS[slots], ARGV[slots - 5]) end
redis.call('DEL', held)
redis.call('ZREM', holders, holder)
return 1
