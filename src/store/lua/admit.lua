#!lua flags=allow-oom
-- Gives a holder the slots and starts that it may have for some lots, and with them parked jobs.
-- KEYS: holders, held, parked classes, then any.
-- ARGV: holder, the request's last batch number, byte budget; then for each lot the values read
-- below. Returns for each lot: slots held, starts granted to jobs that were not parked, jobs
-- taken, jobs still parked, milliseconds until a start is free. Nil if the holder is unregistered.
-- include arguments
-- include clock
-- include take
local holders, held, parked_classes = KEYS[1], KEYS[2], KEYS[3]
local holder, last_number, byte_budget = read(), read(), read_number()
if not redis.call('ZSCORE', holders, holder) then return nil end
local is_new = is_new_request(held, last_number)
local now = now_ms()

-- Starts are evenly spaced. They may bunch up by this much, so that one round trip serves many.
local bunching_ms = 20

-- A lot that has to wait is still looked at now and then: its limit may be raised, or the holder
-- of its slots may die. The more lots a class has, the less often each is.
local function recheck_ms(lot) return 500 + redis.call('ZCARD', lot.index) end

local function free_slots(lot)
  if not lot.slots then return math.huge end
  local free, holdings = lot.concurrency, redis.call('HGETALL', lot.slots)
  for field = 1, #holdings, 2 do
    if holdings[field] ~= lot.slot_field then free = free - holdings[field + 1] end
  end
  return math.max(free, 0)
end

local function hold_slots(lot, count)
  local reminder = 'slots ' .. #lot.slots .. ' ' .. lot.slots .. lot.slot_field
  if count > 0 then
    redis.call('HSET', lot.slots, lot.slot_field, count)
    redis.call('HSET', held, reminder, 1)
  elseif redis.call('HDEL', lot.slots, lot.slot_field) == 1 then
    redis.call('HDEL', held, reminder)
  end
end

-- Grants up to `wanted` starts. Returns how many, and the wait for the one after them.
local function grant_starts(lot, wanted)
  if not lot.rate then return wanted, 0 end
  -- The key holds the time of the last start, so that a changed rate applies at once.
  local last = tonumber(redis.call('GET', lot.rate) or 0)
  local next_start = math.max(last + lot.spacing_ms, now - bunching_ms)
  local count = math.max(0, math.min(wanted, math.floor((now - next_start) / lot.spacing_ms) + 1))
  next_start = next_start + count * lot.spacing_ms
  if count > 0 then
    redis.call('SET', lot.rate, string.format('%.4f', next_start - lot.spacing_ms),
      'PX', math.ceil(lot.spacing_ms) + 1000)
  end
  return count, math.max(0, math.ceil(next_start - now))
end

local function admit(lot)
  local parked = redis.call('LLEN', lot.jobs)
  local free = free_slots(lot)
  -- Parked jobs go first; new ones are admitted only when none is left.
  local wanted = lot.fresh
  if parked > 0 then
    local room = math.max(0, math.min(free, lot.most_slots) - lot.admitted)
    wanted = free > 0 and math.min(parked, lot.to_take, room + lot.ahead) or 0
    wanted = fitting(lot.jobs, wanted, byte_budget)
  end
  local starts, wait = grant_starts(lot, free > 0 and wanted or 0)

  local taken = parked > 0 and starts or 0
  if taken > 0 then take(lot.jobs, taken, held, lot.number, lot.batch, lot.queue) end
  local slots = math.min(free, lot.most_slots, lot.admitted + starts)
  -- Slots in use are kept even under a lowered limit, or others would take them too soon.
  if lot.slots then hold_slots(lot, math.max(slots, lot.slots_in_use)) end

  if parked > taken then
    local blocked = lot.slots and free <= slots
    local delay = math.min(blocked and math.huge or wait, recheck_ms(lot))
    redis.call('ZADD', lot.index, now + delay, lot.name)
  elseif redis.call('ZREM', lot.index, lot.name) == 1 and redis.call('EXISTS', lot.index) == 0 then
    redis.call('SREM', parked_classes, lot.class_id)
  end
  return {slots, starts - taken, taken, parked - taken, wait}
end

-- The first answer was lost. Starts for jobs that were not parked are lost with it, which is safe.
local function recall(lot)
  local slots = lot.most_slots
  if lot.slots then
    slots = math.min(free_slots(lot), redis.call('HGET', lot.slots, lot.slot_field) or 0)
  end
  return {slots, 0, redis.call('LLEN', lot.batch), redis.call('LLEN', lot.jobs), 0}
end

local answers = {}
while has_more() do
  local lot = {
    jobs = read_key(), index = read_key(), name = read(), class_id = read(), queue = read(),
    batch = read_key(), number = read(),
    slots = read_key(), slot_field = read(), concurrency = read_number(),
    rate = read_key(), spacing_ms = read_number(),
    slots_in_use = read_number(), admitted = read_number(), fresh = read_number(),
    most_slots = read_number(), to_take = read_number(), ahead = read_number(),
  }
  answers[#answers + 1] = is_new and admit(lot) or recall(lot)
end
return answers
