#!lua flags=allow-oom
-- Removes a process from Sidekiq's list and, if it holds no jobs, from the owners.
-- KEYS: owners, owned, recovered, timeouts, processes, its four Sidekiq keys, then the slot hashes
-- that it is in.
-- ARGV: owner; "dead" if another server is removing it, else the milliseconds after which jobs
-- that it leaves behind may run again; then its field in each slot hash.
-- Returns 1 if it is gone.
-- include clock
-- include record_recovery
-- include registration
local owners, owned, recovered, timeouts, processes = unpack(KEYS, 1, 5)
local owner, mode = ARGV[1], ARGV[2]
local named_slots = #KEYS - 9
if mode == 'dead' then
  if heartbeat_end(owners, owner) > now_ms() then return 0 end
  -- Without a beat it is listed only because Redis had lost it, and its jobs are not accounted for.
  if redis.call('HGET', owned, 'beats') then record_recovery(owners, owner, owned, recovered, 0) end
end

redis.call('SREM', processes, owner)
redis.call('DEL', unpack(KEYS, 6, 9))

local slot_count = 0
for _, field in ipairs(redis.call('HKEYS', owned)) do
  if field:sub(1, 6) == 'slots ' then slot_count = slot_count + 1 end
  if tonumber(field) then
    if mode ~= 'dead' then
      redis.call('HSET', owned, 'orderly', 1)
      redis.call('ZADD', owners, now_ms() + mode, owner)
    end
    return 0
  end
end

-- It has taken a slot since the caller looked.
if slot_count > named_slots then return 0 end
-- A key of another type has no slots to free.
for slots = 1, named_slots do redis.pcall('HDEL', KEYS[9 + slots], ARGV[2 + slots]) end
redis.call('HDEL', timeouts, owner)
redis.call('DEL', owned)
redis.call('ZREM', owners, owner)
return 1
