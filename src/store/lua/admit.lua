#!lua flags=allow-oom
-- Gives a holder the slots and starts that it may have for some lots, and with them parked jobs.
-- KEYS: holders, held, parked classes, then any.
-- ARGV: holder, the request's last batch number, byte budget; then for each lot the values read
-- below, and either 1 and the grant that grant.lua gave, or 0 and a demand.
-- Returns for each lot: slots held, starts granted to jobs that were not parked, jobs taken, jobs
-- still parked, milliseconds until a start is free. Nil if the holder is unregistered.
-- include arguments
-- include clock
-- include oversized
-- include recheck
-- include registration
-- include request
-- include take
-- include grant
-- include unlist
local holders, held, parked_classes = KEYS[1], KEYS[2], KEYS[3]
local holder, last_number, bytes = read(), read(), read_number()
if not is_registered(holders, holder) then return nil end
local is_new = is_new_request(held, last_number)
local now = now_ms()

local function as_it_is(job) return job end

local function admit(lot)
  local parked = redis.call('LLEN', lot.jobs)
  local most = math.min(parked, lot.granted and lot.granted[2] or lot.demand.to_take)
  local is_out_of_bytes = most > 0 and bytes <= 0
  if is_out_of_bytes then most = 0 end
  if lot.demand then lot.demand.to_take = most end
  local slots, starts, wait, is_full = unpack(lot.granted or grant(held, lot.demand, parked > 0, now))
  -- With a wait, the holder asks again by itself.
  if is_out_of_bytes then wait = math.max(wait, 1) end

  local taken, size = take(lot.jobs, math.min(most, starts), bytes, held, lot.batch, as_it_is)
  bytes = bytes - size
  if parked > taken then
    local delay = math.min(is_full == 1 and math.huge or wait, recheck_ms(lot.index))
    redis.call('ZADD', lot.index, now + delay, lot.name)
  else
    unlist(lot.index, lot.name, parked_classes, lot.class_id)
  end
  return {slots, parked > 0 and 0 or starts, taken, parked - taken, wait}
end

local function recall(lot)
  local slots = (lot.granted or recall_grant(lot.demand))[1]
  return {slots, 0, redis.call('LLEN', lot.batch.key), redis.call('LLEN', lot.jobs), 0}
end

local answers = {}
while has_more() do
  local lot = {
    jobs = read_key(), index = read_key(), name = read(), class_id = read(),
    batch = {queue = read(), key = read_key(), number = read()},
  }
  if read() == '1' then
    lot.granted = {read_number(), read_number(), read_number(), read_number()}
  else
    lot.demand = read_demand()
  end
  answers[#answers + 1] = is_new and admit(lot) or recall(lot)
end
return answers
