-- The slots and starts that a limit allows an owner.
-- include arguments
-- include key_type

-- Starts are evenly spaced. They may bunch up by this much, so that one round trip serves many.
local bunching_ms = 20
local wait_for_repair_ms = 500

local function read_demand()
  local demand = {
    slots = read_key(), slot_field = read(), concurrency = read_number(),
    rate = read_key(), spacing_ms = read_number(),
    slots_in_use = read_number(), admitted = read_number(), fresh = read_number(),
    most_slots = read_number(), to_take = read_number(), ahead = read_number(),
  }
  -- A limit that cannot be kept allows nothing.
  if demand.slots and not has_type(demand.slots, 'hash') then demand.slots, demand.is_broken = nil, true end
  if demand.rate and not has_type(demand.rate, 'string') then demand.is_broken = true end
  return demand
end

local function free_slots(demand)
  if demand.is_broken then return 0 end
  if not demand.slots then return math.huge end
  local free, holdings = demand.concurrency, redis.call('HGETALL', demand.slots)
  for field = 1, #holdings, 2 do
    if holdings[field] ~= demand.slot_field then free = free - (tonumber(holdings[field + 1]) or 0) end
  end
  return math.max(free, 0)
end

local function hold_slots(owned, demand, count)
  local reminder = 'slots ' .. #demand.slots .. ' ' .. demand.slots .. demand.slot_field
  if count > 0 then
    redis.call('HSET', demand.slots, demand.slot_field, count)
    redis.call('HSET', owned, reminder, 1)
  elseif redis.call('HDEL', demand.slots, demand.slot_field) == 1 then
    redis.call('HDEL', owned, reminder)
  end
end

-- Grants up to `wanted` starts. Returns how many, and the wait for the one after them.
local function grant_starts(demand, wanted, now)
  if demand.is_broken then return 0, wait_for_repair_ms end
  if not demand.rate then return wanted, 0 end
  local spacing = demand.spacing_ms
  -- The key holds the time of the last start, so that a changed rate applies at once.
  local last = tonumber(redis.call('GET', demand.rate)) or 0
  -- A start that lies ahead was recorded while the clock was, and counts as one made now.
  local is_ahead = last > now
  local next_start = math.max(math.min(last, now) + spacing, now - bunching_ms)
  local count = math.max(0, math.min(wanted, math.floor((now - next_start) / spacing) + 1))
  next_start = next_start + count * spacing
  if count > 0 or is_ahead then
    redis.call('SET', demand.rate, string.format('%.4f', next_start - spacing),
      'PX', math.ceil(spacing) + 1000)
  end
  return count, math.max(0, math.ceil(next_start - now))
end

-- Returns slots, starts, milliseconds until another start, and 1 if no further slot is free.
local function grant(owned, demand, has_parked, now)
  local free = free_slots(demand)
  -- Parked jobs go first; new ones are admitted only when none is left.
  local wanted = demand.fresh
  if has_parked then
    local room = math.max(0, math.min(free, demand.most_slots) - demand.admitted)
    wanted = math.min(demand.to_take, room + demand.ahead)
  end
  local starts, wait = grant_starts(demand, free > 0 and wanted or 0, now)
  local slots = math.min(free, demand.most_slots, demand.admitted + starts)
  -- Slots in use are kept even under a lowered limit, or others would take them too soon.
  if demand.slots then hold_slots(owned, demand, math.max(slots, demand.slots_in_use)) end
  return {slots, starts, wait, free <= slots and 1 or 0}
end

-- The first answer was lost. Its starts are lost with it, which is safe.
local function recall_grant(demand)
  local held = demand.slots and (redis.call('HGET', demand.slots, demand.slot_field) or 0)
  return {math.min(free_slots(demand), held or demand.most_slots), 0, 0, 0}
end
