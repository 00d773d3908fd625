#!lua flags=allow-oom
-- Removes a process from Sidekiq's list and, if it holds no jobs, from the holders.
-- KEYS: holders, held, recovered, timeouts, processes, its four Sidekiq keys, then the slot hashes
-- that it is in.
-- ARGV: holder; "dead" if another server is removing it, else the milliseconds after which jobs
-- that it leaves behind may run again; then its field in each slot hash.
-- Returns 1 if it is gone.
-- include clock
-- include record_recovery
-- include registration
local holders, held, recovered, timeouts, processes = unpack(KEYS, 1, 5)
local holder, mode = ARGV[1], ARGV[2]
local named_slots = #KEYS - 9
if mode == 'dead' then
  if heartbeat_end(holders, holder) > now_ms() then return 0 end
  -- Without a beat it is listed only because Redis had lost it, and its jobs are not accounted for.
  if redis.call('HGET', held, 'beats') then record_recovery(holders, holder, held, recovered, 0) end
end

redis.call('SREM', processes, holder)
redis.call('DEL', unpack(KEYS, 6, 9))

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
if slot_count > named_slots then return 0 end
for slots = 1, named_slots do redis.call('HDEL', KEYS[9 + slots], ARGV[2 + slots]) end
redis.call('HDEL', timeouts, holder)
redis.call('DEL', held)
redis.call('ZREM', holders, holder)
return 1
